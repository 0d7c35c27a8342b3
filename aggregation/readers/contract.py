"""What every reader takes and gives."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from aggregation.errors import InputError
from aggregation.votes import Floats, Ints

#: The most characters in one row of a table, or in one record of a JSON file.
ROW_SIZE = 8 * 1024**2
#: The most columns in a table.
COLUMNS = 50_000
#: The most characters in an answer.
ANSWER_SIZE = 1000

_VARIABLES = {
    "file_bytes": "CROWDWEB_MAX_UPLOAD_BYTES",
    "choices": "CROWDWEB_MAX_CHOICES",
    "growth": "CROWDWEB_MAX_GROWTH",
    "zip_files": "CROWDWEB_MAX_ZIP_FILES",
}


@dataclass(frozen=True)
class Limits:
    """Input past these is refused. A reader that is given none takes `from_environment`."""

    file_bytes: int = 2 * 1024**3
    choices: int = 2000
    #: How many times larger than its packed size an archive may unpack.
    growth: int = 100
    #: How many files and folders a ZIP may hold, with those of the ZIPs in it.
    zip_files: int = 500_000

    @classmethod
    def from_environment(cls) -> "Limits":
        """The defaults, except where a `CROWDWEB_MAX_*` variable is set."""
        values = {}
        for name, variable in _VARIABLES.items():
            if text := os.environ.get(variable, "").strip():
                if not (text.isdecimal() and len(text) < 20 and int(text) > 0):
                    raise InputError(f"{variable} must be a whole number above 0, not {text!r}.")
                values[name] = int(text)
        return cls(**values)


@dataclass
class Batch:
    """Some thousands of a file's votes, in file order, as columns of equal length.

    Rejected votes and repeats are included: the consumer decides which count. No text holds a NUL or a
    lone surrogate.
    """

    #: The synset's name, or "" where neither the file nor the mapping gives one.
    synset: list[str]
    image: list[str]
    worker: list[str]
    #: The choice, after the mapping. Compare with `choices.fold`.
    label: list[str]
    #: The answer as the file had it.
    answer: list[str]
    #: "" where the file has none.
    assignment: list[str]
    slot: Ints
    #: `Status` values.
    status: Ints
    #: Seconds since 1970 UTC, NaN where unknown.
    time: Floats
    #: Work time per vote (an assignment's, divided by its slots), NaN where unknown.
    seconds: Floats
    #: Image key → where its picture is, where the file says so and that is not the key itself.
    pictures: dict[str, str] = field(default_factory=dict)
    #: (synset, image key) → the true label, where the file has a truth column.
    truth: dict[tuple[str, str], str] = field(default_factory=dict)
    #: Whether each label is an answer as `spell_tags` writes it.
    has_tags: bool = False
    #: How much of the input has been read, from 0 to 1.
    progress: float = 0.0

    def __len__(self) -> int:
        return len(self.image)


@dataclass(frozen=True)
class Skip:
    """A row, or one slot of it, that gave no vote."""

    file: str
    row: int
    #: A short phrase that many rows share, such as "no answer".
    reason: str
    image: str = ""
    worker: str = ""
    answer: str = ""


OnSkip = Callable[[Skip], None]


class NeedsChoice(InputError):
    """The file allows several readings. Setting the mapping's `field` to one of `candidates` settles it."""

    def __init__(self, message: str, field: str, candidates: list[Any]) -> None:
        super().__init__(message)
        self.field = field
        self.candidates = candidates
        #: The file, its header and the header's hash, as a `Reading` would have had them.
        self.name = ""
        self.columns: list[str] = []
        self.signature = ""
        #: Whether the table lacks workers in a way that a list of true labels or of files would.
        self.may_be_a_list = field == "worker_per_file"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.field, self.candidates), vars(self)


class NotVotes(InputError):
    """The file is something else than votes. Inside a ZIP, it is passed over."""


def ask(file: str, problem: str, field: str, candidates: Sequence[Any], hint: str = "") -> NeedsChoice:
    """The question to raise, with the candidates and the flag that settles it. A list repeats the flag."""
    has_flag = field not in ("assignment", "status", "seconds", "answers")
    flag = "--" + field.replace("_", "-") if has_flag else "--mapping"

    def shown(candidate: Any) -> str:
        if isinstance(candidate, list):
            return f"{' + '.join(map(shown, candidate))} (repeat {flag})"
        if isinstance(candidate, dict):
            return json.dumps(candidate, ensure_ascii=False)
        return candidate or '"" (none)'

    advice = f'Choose with {flag} ("{field}" in a mapping) from: {listed(candidates, 200, shown)}. {hint}'
    return NeedsChoice(f"{file}: {problem} {advice}".rstrip(), field, list(candidates))


def ask_for_workers(file: str, problem: str, *others: bool, has_spare: bool = False) -> NeedsChoice:
    advice = 'Choose with --worker-per-file ("worker_per_file" in a mapping) if each file is one worker\'s'
    also = ", or else name the workers' column with --worker." if others or has_spare else "."
    return NeedsChoice(f"{file}: {problem} {advice}{also}", "worker_per_file", [True, *others])


def without_advice(message: str) -> str:
    """A message for a page, which has controls instead of flags."""
    return message.partition(" Choose with --")[0]


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "…")


def listed(values: Sequence[Any], most: int, spell: Callable[[Any], str] = str) -> str:
    """The first few values, and how many more there are."""
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(spell, values[:most])) + more
