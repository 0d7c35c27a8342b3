"""What a user can say about a file when its reading is not clear, or not the wanted one."""

import codecs
import re
from dataclasses import dataclass, fields
from typing import Any

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers.contract import ANSWER_SIZE, quoted
from aggregation.readers.zones import zone_named

LAYOUTS = ("long", "row-per-image", "row-per-worker")
_TOOLS = ("cvat", "via", "labelbox")
_PLATFORMS = ("toloka", "zooniverse", "zooniverse-extracts", "label-studio", "appen", "mturk", "sagemaker")
#: In the order that they are tried. Each has a module in `formats`; that of the last is `plain`.
FORMATS = (*_TOOLS, *_PLATFORMS, "prodigy", "survey", "trials", "wide", "table")
_ONE_OF = {
    "format": FORMATS,
    "layout": LAYOUTS,
    "truth_use": ("evaluate", "train"),
    "match_by": ("key", "name"),
    "on_merge": ("merge", "apart", "refuse"),
    "on_remembered": ("use", "refuse"),
    "on_clash": ("share", "apart", "refuse"),
}

#: The file may have no such column, so for these "" says "none" and is not the same as unset.
_OPTIONAL_COLUMNS = ("time", "picture", "synset_column", "truth", "assignment", "status", "seconds")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Mapping:
    """Every field is optional: None leaves it to detection. docs/formats.md describes them."""

    format: str | None = None
    question: str | None = None
    #: A column, or several that make the key together.
    image: str | tuple[str, ...] | None = None
    worker: str | None = None
    label: str | None = None
    #: Whether an answer is any number of labels, each of which is a yes/no question.
    tags: bool | None = None
    #: In a table with a row for each image, the columns that hold one worker's answers each.
    raters: tuple[str, ...] | None = None
    #: "key" takes images' keys as they are written, and "name" drops their folders and a tool's prefix.
    match_by: str | None = None
    time: str | None = None
    picture: str | None = None
    assignment: str | None = None
    status: str | None = None
    #: The statuses of votes that must not count, beyond the usual words. Votes with any other count.
    rejected: tuple[str, ...] | None = None
    seconds: str | None = None
    synset_column: str | None = None
    #: One name for all votes.
    synset: str | None = None
    #: Whether files whose votes name no synset are a synset each, or one together.
    synset_per_file: bool | None = None
    truth: str | None = None
    truth_use: str = "evaluate"
    #: Answer → its new name, or None to ignore it. Answers with the same new name merge.
    answers: dict[str, str | None] | None = None
    timezone: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    layout: str | None = None
    no_header: bool | None = None
    worker_per_file: bool | None = None
    #: Values that mean no vote. With "" among them, all others are choices.
    no_vote: tuple[str, ...] | None = None
    #: For the server: what an import does where it would merge into a synset, share pictures with one,
    #: or be read with an earlier file's mapping. Unset, it refuses, or asks on a page.
    on_merge: str | None = None
    on_clash: str | None = None
    on_remembered: str | None = None
    #: For the server: the synset whose images the file is about.
    images_of: str | None = None
    #: For the server: the workers who are models. One that ends in * stands for all that begin so.
    models: tuple[str, ...] | None = None

    @classmethod
    def from_dict(cls, data: object) -> "Mapping":
        """A mapping from parsed JSON. Anything else than a valid one raises `InputError`."""
        if not isinstance(data, dict):
            raise InputError('The mapping must be a JSON object, such as {"question": "category"}.')
        known = [field.name for field in fields(cls)]
        values = {}
        for name, value in data.items():
            if name not in known:
                raise InputError(f"The mapping has no field {quoted(name)}. It takes: {', '.join(known)}.")
            if value is not None and (clean := _clean(name, value)) is not None:
                values[name] = clean
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        """What is set, as JSON data."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    def check_only(self, file: str, *usable: str) -> None:
        """Refuse what is stated for a file that has no use for it."""
        for_server = ("on_merge", "on_clash", "on_remembered", "images_of", "models")
        if stray := [name for name in self.to_dict() if name not in (*usable, *for_server)]:
            raise InputError(f"{file}: The {stray[0]} that was stated does not fit this kind of file.")

    @property
    def detail_columns(self) -> list[str]:
        """The columns that say more about a vote than its image, worker and answer."""
        return [name for field in _OPTIONAL_COLUMNS if (name := getattr(self, field))]

    @property
    def renames(self) -> dict[str, str | None]:
        """`answers`, by their folded spelling."""
        return {fold(answer): name for answer, name in (self.answers or {}).items()}

    @property
    def asked(self) -> str | None:
        """The answers' column or question, by whichever field the user named it."""
        return self.question or self.label

    @property
    def has_worker(self) -> bool:
        return bool(self.worker or self.worker_per_file)

    @property
    def image_columns(self) -> tuple[str, ...]:
        return (self.image,) if isinstance(self.image, str) else tuple(self.image or ())


AUTOMATIC = Mapping()


def _clean(name: str, value: object) -> Any:
    if name in ("day_first", "no_header", "worker_per_file", "synset_per_file", "tags"):
        if not isinstance(value, bool):
            raise InputError(f"The mapping's {name} must be true or false.")
        return value
    if name == "answers":
        return _answers(value)
    if name in ("no_vote", "raters", "rejected", "models"):
        listed = value if isinstance(value, list | tuple) else [value]
        return tuple(_text(name, str(one) if type(one) in (int, float) else one) for one in listed) or None
    if name == "image" and isinstance(value, list | tuple):
        columns = tuple(_text("image", column) for column in value)
        if not all(columns) or len(columns) > 100:
            raise InputError("The mapping's image must be a column's name, or a list of up to 100.")
        return columns[0] if len(columns) == 1 else columns or None
    text = _text(name, value)
    if not text:
        return "" if name in _OPTIONAL_COLUMNS else None
    if name in _ONE_OF and text not in _ONE_OF[name]:
        raise InputError(f"There is no {name} {quoted(text)}. Choose from: {', '.join(_ONE_OF[name])}.")
    if name == "timezone":
        zone_named(text)
    if name == "encoding":
        _check_encoding(text)
    return text


def _text(name: str, value: object) -> str:
    if not isinstance(value, str) or len(value) > ANSWER_SIZE or _NOT_TEXT.search(value):
        raise InputError(f"The mapping's {name} must be text of up to {ANSWER_SIZE:,} characters.")
    return value.strip()


def _answers(value: object) -> dict[str, str | None] | None:
    if not isinstance(value, dict):
        raise InputError('The mapping\'s answers must be an object, such as {"Y": "yes", "Unsure": null}.')
    answers: dict[str, str | None] = {}
    seen: dict[str, str | None] = {}
    for key, target in value.items():
        answer = _text("answers", key)
        name = None if target is None else _text(f"new name for {quoted(answer)}", target)
        if name == "":
            raise InputError(f"The mapping gives {quoted(answer)} an empty name. Use null to ignore it.")
        meaning = name and fold(name)
        if seen.setdefault(fold(answer), meaning) != meaning:
            raise InputError(f"The mapping gives {quoted(answer)} two meanings. Letter case does not matter.")
        answers[answer] = name
    return answers or None


def _check_encoding(name: str) -> None:
    try:
        b"a".decode(name, "ignore")
        usable = not re.search("escape|punycode|idna", codecs.lookup(name).name)
    except (LookupError, ValueError):
        usable = False
    if not usable:
        raise InputError(f"There is no encoding {quoted(name)}. Try utf-8, utf-16, cp1252 or shift_jis.")
