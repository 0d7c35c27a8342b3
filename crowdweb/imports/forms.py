import json
from collections.abc import Iterable
from typing import Any

from django import forms

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import ANSWER_SIZE, FORMATS, Mapping
from crowdweb.imports.files import USABLE
from crowdweb.imports.models import ADDS_TO, Kind, Upload
from crowdweb.synsets.models import key_digest

_COLUMNS = {
    "image": "Image",
    "image_too": "Second part of the image's key",
    "worker": "Worker",
    "label": "Answer",
    "synset_column": "Synset of each vote",
    "picture": "Picture's address",
    "time": "Time",
    "assignment": "Assignment",
    "status": "Status",
    "seconds": "Work time",
    "truth": "True label",
}
_NEEDED = ("image", "image_too", "worker", "label")
#: The fields that take one of a few values: each one's label, and its values in words.
_SETTINGS: dict[str, tuple[str, dict[Any, str]]] = {
    "layout": (
        "Layout",
        {
            "long": "One vote a row",
            "row-per-image": "A row for each image",
            "row-per-worker": "A row for each worker",
        },
    ),
    "tags": ("An answer", {True: "Is any number of tags", False: "Is one label"}),
    "no_header": ("First row", {False: "Names the columns", True: "Holds votes too"}),
    "worker_per_file": ("Workers", {False: "Named in the file", True: "Each file is one worker's"}),
    "synset_per_file": ("Several files", {False: "Are one synset", True: "Are a synset each"}),
    "match_by": ("Images", {"key": "Keys count as they are written", "name": "One file name is one image"}),
    "day_first": (
        "Dates",
        {True: "Day first: 02/03 is in March", False: "Month first: 02/03 is in February"},
    ),
    "on_merge": ("If the synset exists", {"merge": "Add the votes to it", "apart": "Make a new synset"}),
    "on_clash": (
        "If other images have these keys",
        {"share": "They are the same images", "apart": "Different images: keep them apart"},
    ),
}
_IN_MAPPING = {*vars(Mapping()), "image_too"}
#: The fields under "Correct the reading", in order.
_FURTHER = [
    *("layout", "tags", "no_header", "worker_per_file", "no_vote", "question", *_COLUMNS, "truth_use"),
    *("raters", "match_by", "rejected", "synset_per_file", "models"),
    *("day_first", "timezone", "encoding", "sheet", "format", "synset", "on_merge", "images_of"),
]
#: In the field of values that mean no vote, as in a command.
_ALL_ARE_CHOICES = '""'
_ASKING = {
    "question": "Which question should be imported?",
    "synset": "Which synset is it for?",
    "sheet": "Which sheet holds the votes?",
    "day_first": "How are the dates written?",
    "tags": "How should the answers be read?",
    "label": "Which column holds the answer?",
    "layout": "How is the table laid out?",
    "no_vote": "What does it mean here?",
    "worker_per_file": "Whose votes are these?",
    "on_merge": "Where should the votes go?",
    "synset_column": "Which column names the synset?",
    "synset_per_file": "Do these files answer one question?",
    "match_by": "What tells the images apart?",
    "raters": "Which columns hold the raters' answers?",
    "rejected": "Which votes must not count?",
    "answers": "Are they one choice?",
}


def _parts(columns: Any) -> list[Any]:
    return columns if isinstance(columns, list) else [columns]


def _shown(columns: Any) -> str:
    return " + ".join(map(str, _parts(columns)))


def _typed(name: str, text: str) -> Any:
    """A text field's value for the mapping. The readers split `raters`, since a column's name may hold a comma."""
    if name not in ("models", "no_vote"):
        return text or None
    values = filter(None, map(str.strip, text.split(",")))
    return ["" if value == _ALL_ARE_CHOICES else value for value in values]


class UploadForm(forms.Form):
    kind = forms.ChoiceField(
        label="What they hold",
        # Features are known by their content.
        choices=[choice for choice in Kind.choices if choice[0] != Kind.FEATURES],
        initial=Kind.VOTES,
        required=False,
        widget=forms.RadioSelect,
    )


class Pick(forms.ChoiceField):
    """One of some JSON values, or None. A column's name reaches the server exactly, line breaks and all."""

    def __init__(self, label: str, options: Iterable[tuple[Any, str]], **kwargs: Any) -> None:
        shown = {self.prepare(value): text[:100] for value, text in options}
        super().__init__(label=label, choices=list(shown.items()), required=False, **kwargs)

    @staticmethod
    def prepare(value: Any) -> str:
        return "" if value is None else json.dumps(value, sort_keys=True)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        return json.loads(text) if text else None


class MappingForm(forms.Form):
    """All that an admin can say about one file of a draft. What is left on "automatic" stays out of the mapping."""

    kind = forms.ChoiceField(label="Read the file as", choices=Kind, required=False)
    synset = forms.CharField(label="Synset", required=False, max_length=ANSWER_SIZE)
    timezone = forms.CharField(label="Time zone", required=False, help_text="For times that name none.")
    encoding = forms.CharField(label="Text encoding", required=False, help_text="If letters come out wrong.")
    no_vote = forms.CharField(
        label="Values that mean no vote",
        required=False,
        help_text=f"Between commas, such as -1, skip. {_ALL_ARE_CHOICES} says that every value is a choice.",
    )
    raters = forms.CharField(label="Raters' columns", required=False, help_text="Between commas.")
    models = forms.CharField(
        label="Workers who are models", required=False, help_text="Between commas. ai:* is all that begin so."
    )
    images_of = forms.CharField(label="The same images as the synset", required=False, max_length=ANSWER_SIZE)
    together = forms.BooleanField(required=False)

    def __init__(self, upload: Upload, data: Any = None) -> None:
        super().__init__(data, label_suffix="")
        report = upload.source.report
        self.upload = upload
        self.found = found = upload.found | (report if report.get("upload") == upload.pk else {})
        #: The mapping as the user stated it, and as the readers completed it.
        self.given, self.detected = dict(upload.mapping), found.get("mapping", {})
        if isinstance(parts := self.given.get("image"), list):
            self.given |= {"image": parts[0], "image_too": parts[1] if len(parts) == 2 else parts[1:]}
        self.initial = {"kind": upload.kind} | self.given
        self.fields["images_of"].widget.attrs["list"] = "synsets"
        self.fields["synset"].widget.attrs |= {"placeholder": found.get("synset", ""), "list": "synsets"}
        self.fields["timezone"].widget.attrs["placeholder"] = "UTC"
        encoding = ": ".join(filter(None, ["Automatic", found.get("encoding")]))
        self.fields["encoding"].widget.attrs["placeholder"] = encoding
        for name in ("no_vote", "raters", "models"):
            self.initial[name] = ", ".join(value or _ALL_ARE_CHOICES for value in self.given.get(name, []))

        columns = [(name, name) for name in found.get("columns", [])]
        for name, label in _COLUMNS.items() if columns else ():
            self._pick(name, label, columns if name in _NEEDED else [("", "None"), *columns])
        if len(found.get("questions", [])) > 1 or "question" in self.given:
            self._pick("question", "Question", [(name, name) for name in found.get("questions", [])])
        for name in {"sheet", "rejected"} & self.given.keys():
            self._pick(name, name.capitalize(), [])
        self._pick("format", "Format", [(name, name) for name in FORMATS])
        for name, (label, options) in _SETTINGS.items():
            self._pick(name, label, options.items())
        uses = [(None, "Score the runs only"), ("train", "Train, as expert labels")]
        self._add("truth_use", Pick("Use the true labels to", uses))
        self.question = question = found.get("question", {})
        self.options = question.get("options", [])
        if self.options:
            answers = [(one["changes"], one["words"]) for one in self.options]
            radios = forms.RadioSelect({"autofocus": True})
            self._add("option", Pick(question["heading"], answers, widget=radios))
        elif question:
            self._ask(question["field"], question["candidates"])
        self.answers = self._answers()

    def _add(self, name: str, field: Pick) -> None:
        self.fields[name], self.initial[name] = field, Pick.prepare(self.given.get(name))

    def _pick(self, name: str, label: str, options: Iterable[tuple[Any, str]]) -> None:
        detected = self.detected.get(name)
        automatic = "None" if name == "image_too" else "Automatic"
        if name.startswith("on_"):
            automatic = "Ask"
        elif detected and name not in self.given:
            automatic += f": {self._words(name, detected)}"
        options = [(None, automatic), *options]
        if name in self.given and all(value != self.given[name] for value, _ in options):
            options.append((self.given[name], _shown(self.given[name])))
        self._add(name, Pick(label, options))

    def _words(self, name: str, value: Any) -> str:
        if name in _SETTINGS:
            return _SETTINGS[name][1].get(value, str(value))
        if name == "no_vote":
            gaps = " or ".join(filter(None, _parts(value)))
            return f"{gaps} means no vote" if gaps else "Every value is a choice"
        if name == "answers":
            merges = (f"{old} counts as {new}" for old, new in value.items() if new and new != old)
            return ", ".join(merges) or "They are different choices"
        return _shown(value) or "None"

    def _ask(self, name: str, candidates: list[Any]) -> None:
        options = [(candidate, self._words(name, candidate)) for candidate in candidates]
        widget = forms.RadioSelect if len(options) <= 20 else forms.Select
        label = _ASKING.get(name) or f"Which column is the {name.replace('_', ' ')}?"
        self._add(name, Pick(label, options, widget=widget(attrs={"autofocus": True})))

    def _answers(self) -> list[tuple[str, int | None, str]]:
        """Each answer with its count and the stem of its two fields' names."""
        renames = {fold(answer): name for answer, name in self.given.get("answers", {}).items()}
        counts: dict[str, tuple[str, int | None]] = {}
        for answer, number in self.found.get("answers", []):
            spelling, so_far = counts.get(fold(answer), (answer, 0))
            counts[fold(answer)] = spelling, so_far + number
        for answer in self.given.get("answers", {}):
            counts.setdefault(fold(answer), (answer, None))
        rows = []
        for folded, (answer, number) in counts.items():
            stem = f"answer{key_digest(folded)}"
            name = forms.CharField(required=False, max_length=ANSWER_SIZE, initial=renames.get(folded))
            name.widget.attrs |= {"placeholder": answer, "aria-label": f"Count {answer} as"}
            ignore = forms.BooleanField(required=False, initial=renames.get(folded, "") is None)
            ignore.widget.attrs["aria-label"] = f"Ignore {answer}"
            self.fields |= {f"{stem}-name": name, f"{stem}-ignore": ignore}
            rows.append((answer, number, stem))
        return rows

    @property
    def asked(self) -> forms.BoundField | None:
        return self["option" if self.options else self.question["field"]] if self.question else None

    def candidates(self) -> list[tuple[Any, dict[str, Any] | None]]:
        """Each of the question's radio buttons, with what it would read where that was worked out."""
        readings = {Pick.prepare(read["answer"]): read for read in self.found.get("readings", [])}
        return [(option, readings.get(option.data["value"])) for option in self.asked or ()]

    def cards(self) -> list[tuple[Any, dict[str, Any]]]:
        """Each radio button of a question about where a file goes, with what its card says."""
        return list(zip(self["option"], self.options, strict=True))

    def answer_rows(self) -> list[tuple[str, int | None, forms.BoundField, forms.BoundField]]:
        return [(text, n, self[f"{stem}-name"], self[f"{stem}-ignore"]) for text, n, stem in self.answers]

    @property
    def has_unnamed_choices(self) -> bool:
        """Whether the answers are a few bare numbers, which no sentence and no key could use."""
        is_few = 1 < len(self.answers) <= 10
        return is_few and all(text.lstrip("-").isdecimal() for text, _, _ in self.answers)

    def main_fields(self) -> list[forms.BoundField]:
        found, detected = self.found, self.detected
        if "refusal" in found:
            return [self["question" if "question" in self.given else "kind"]]
        if self.question:
            return [] if ADDS_TO in self.upload.source.changes else self._other_answers()
        shown = {
            "synset": "true_labels" in found or ("synset" in found and not detected.get("synset_column")),
            "kind": self.upload.kind == Kind.DATASET,
            "on_merge": "on_merge" in self.given,
            "question": True,
            "tags": "tags" in self.given,
            "truth_use": detected.get("truth"),
        }
        return [self[name] for name in shown if shown[name] and name in self.fields]

    def _other_answers(self) -> list[forms.BoundField]:
        """The field that can settle the question in another way, such as a synset's name or a file's kind."""
        field, is_votes = self.question["field"], self.upload.kind in (Kind.VOTES, Kind.DATASET)
        if field == "worker":
            return [self["kind"]]
        if field.startswith("on_") or self.options:
            label = "Name the synset" if is_votes else "Or name the synset that it is for"
            self.fields["synset"].label = label
            return [self["synset"]]
        return [self["tags"]] if field == "question" and "--tags" in self.question["problem"] else []

    def other_fields(self) -> list[forms.BoundField]:
        names = [name for name in _FURTHER if name in USABLE.get(self.upload.kind, _FURTHER)]
        names += ["on_clash"] * (self.upload.kind in (Kind.VOTES, Kind.DATASET, Kind.PICTURES))
        shown = {field.name for field in (*self.main_fields(), self.asked) if field is not None}
        return [self[name] for name in [*names, "kind"] if name in self.fields and name not in shown]

    def clean(self) -> None:
        values = self.cleaned_data
        if self.errors:
            return
        mapping = dict(self.given)
        for name in (name for name in self.fields if name in self.data and name in _IN_MAPPING):
            if isinstance(self.fields[name], Pick):
                mapping[name] = values[name]
            elif values[name] != self.initial.get(name):
                mapping[name] = _typed(name, values[name])
        picked = dict(values.get("option") or {})
        values["kind"] = picked.pop("kind", values["kind"] or self.upload.kind)
        if mapping.get("synset") != self.given.get("synset"):
            mapping["on_merge"] = None  # It was chosen for another synset.
        mapping |= picked
        if (kind := values["kind"]) != self.upload.kind and kind in USABLE:
            mapping = {name: value for name, value in mapping.items() if name in {"synset"} & USABLE[kind]}
        second = mapping.pop("image_too", None)
        if second and (first := mapping.get("image") or _parts(self.detected.get("image"))[0]):
            mapping["image"] = [*_parts(first), *_parts(second)]
        is_renamed = any(f"{stem}-name" in self.data for _, _, stem in self.answers)
        if kind == self.upload.kind and is_renamed and not values.get("answers"):
            mapping["answers"] = {
                answer: None if values[f"{stem}-ignore"] else values[f"{stem}-name"]
                for answer, _, stem in self.answers
                if values[f"{stem}-ignore"] or values[f"{stem}-name"]
            }
        try:
            values["mapping"] = Mapping.from_dict(mapping).to_dict()
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
