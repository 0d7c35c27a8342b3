import json
from collections.abc import Iterable
from typing import Any

from django import forms

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import Mapping
from aggregation.readers.contract import ANSWER_SIZE
from aggregation.readers.mapping import FORMATS
from crowdweb.imports import choices
from crowdweb.imports.models import Import, Kind
from crowdweb.synsets.models import Choice, key_digest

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
_DATES = {True: "Day first: 02/03 is in March", False: "Month first: 02/03 is in February"}
_ASKING = {
    "question": "Which question should be imported?",
    "synset": "Which synset are these labels for?",
    "sheet": "Which sheet holds the votes?",
    "day_first": "How are the dates written?",
    "label": "Which column holds the answer?",
    "synset_column": "Which column names the synset?",
}


def _parts(columns: Any) -> list[Any]:
    return columns if isinstance(columns, list) else [columns]


def _shown(columns: Any) -> str:
    return " + ".join(map(str, _parts(columns)))


class UploadForm(forms.Form):
    kind = forms.ChoiceField(
        label="What they hold", choices=Kind, initial=Kind.VOTES, required=False, widget=forms.RadioSelect
    )


class Pick(forms.ChoiceField):
    """One of some JSON values, or None. A column's name reaches the server exactly, line breaks and all."""

    def __init__(self, label: str, options: Iterable[tuple[Any, str]], **kwargs: Any) -> None:
        shown = {self.prepare(value): text[:100] for value, text in options}
        super().__init__(label=label, choices=list(shown.items()), required=False, **kwargs)

    @staticmethod
    def prepare(value: Any) -> str:
        return "" if value is None else json.dumps(value)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        return json.loads(text) if text else None


class MappingForm(forms.Form):
    """All that an admin can say about a draft. What is left on "automatic" stays out of the mapping."""

    kind = forms.ChoiceField(label="Read the file as", choices=Kind, required=False)
    synset = forms.CharField(label="Synset", required=False, max_length=ANSWER_SIZE)
    timezone = forms.CharField(label="Time zone", required=False, help_text="For times that name none.")
    encoding = forms.CharField(label="Text encoding", required=False, help_text="If letters come out wrong.")
    alike = forms.BooleanField(required=False, initial=True)

    def __init__(self, source: Import, data: Any = None) -> None:
        super().__init__(data, label_suffix="")
        self.source, found = source, source.report
        self.given = dict(source.mapping)
        if isinstance(parts := self.given.get("image"), list):
            self.given |= {"image": parts[0], "image_too": parts[1] if len(parts) == 2 else parts[1:]}
        self.initial = {"kind": source.kind} | self.given
        self.fields["synset"].widget.attrs |= {"placeholder": found.get("synset", ""), "list": "synsets"}
        self.fields["timezone"].widget.attrs["placeholder"] = "UTC"
        self.fields["encoding"].widget.attrs["placeholder"] = "Automatic"

        columns = [(name, name) for name in found.get("columns", [])]
        for name, label in _COLUMNS.items() if columns else ():
            self._pick(name, label, columns if name in _NEEDED else [("", "None"), *columns])
        if len(found.get("questions", [])) > 1 or "question" in self.given:
            self._pick("question", "Question", [(name, name) for name in found.get("questions", [])])
        if "sheet" in self.given:
            self._pick("sheet", "Sheet", [])
        self._pick("format", "Format", [(name, name) for name in FORMATS])
        self._pick("day_first", "Dates", _DATES.items())
        uses = [(None, "Score the runs only"), ("train", "Train, as expert labels")]
        self._add("truth_use", Pick("Use the true labels to", uses))
        if question := found.get("question"):
            self._ask(question["field"], question["candidates"])
        self.answers = self._answers()

    def _add(self, name: str, field: Pick) -> None:
        self.fields[name], self.initial[name] = field, Pick.prepare(self.given.get(name))

    def _pick(self, name: str, label: str, options: Iterable[tuple[Any, str]]) -> None:
        detected = self.source.report.get("mapping", {}).get(name)
        automatic = "None" if name == "image_too" else "Automatic"
        if detected and name not in self.given and name != "day_first":
            automatic += f": {_shown(detected)}"
        options = [(None, automatic), *options]
        if name in self.given and all(value != self.given[name] for value, _ in options):
            options.append((self.given[name], _shown(self.given[name])))
        self._add(name, Pick(label, options))

    def _ask(self, name: str, candidates: list[Any]) -> None:
        options = [(c, _DATES[c] if isinstance(c, bool) else _shown(c) or "None") for c in candidates]
        widget = forms.RadioSelect if len(options) <= 20 else forms.Select
        label = _ASKING.get(name) or f"Which column is the {name.replace('_', ' ')}?"
        self._add(name, Pick(label, options, widget=widget(attrs={"autofocus": True})))

    def _answers(self) -> list[tuple[str, int | None, str]]:
        """Each answer with its count and the stem of its two fields' names."""
        renames = {fold(answer): name for answer, name in self.given.get("answers", {}).items()}
        counts: dict[str, tuple[str, int | None]] = {}
        for answer, number in self.source.report.get("answers", []):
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
        question = self.source.report.get("question")
        return self[question["field"]] if question else None

    def answer_rows(self) -> list[tuple[str, int | None, forms.BoundField, forms.BoundField]]:
        return [(text, n, self[f"{stem}-name"], self[f"{stem}-ignore"]) for text, n, stem in self.answers]

    def main_fields(self) -> list[forms.BoundField]:
        if "refusal" in self.source.report:
            return [self["question" if "question" in self.given else "kind"]]
        found = self.source.report
        named = "votes" in found and not found["mapping"].get("synset_column")
        names = (
            ["synset"] * (named or "true_labels" in found)
            + ["question"]
            + ["truth_use"] * bool(found.get("truths"))
        )
        return [] if self.asked else [self[name] for name in names if name in self.fields]

    def other_fields(self) -> list[forms.BoundField]:
        names = ["kind", "synset"]
        if self.source.kind == Kind.VOTES:
            names = [
                "question",
                *_COLUMNS,
                "truth_use",
                "day_first",
                "timezone",
                "encoding",
                "sheet",
                "format",
                *names,
            ]
        shown = {field.name for field in (*self.main_fields(), self.asked) if field is not None}
        return [self[name] for name in names if name in self.fields and name not in shown]

    def clean(self) -> None:
        values = self.cleaned_data
        if self.errors:
            return
        mapping = dict(self.given)
        for name, field in self.fields.items():
            if name in self.data and name not in ("kind", "alike") and not name.startswith("answer"):
                mapping[name] = values[name] if isinstance(field, Pick) else values[name] or None
        second, first = mapping.pop("image_too", None), mapping.get("image")
        detected = self.source.report.get("mapping", {}).get("image")
        if second and (first := first or _parts(detected)[0]):
            mapping["image"] = [*_parts(first), *_parts(second)]
        if any(f"{stem}-name" in self.data for _, _, stem in self.answers):
            mapping["answers"] = {
                answer: None if values[f"{stem}-ignore"] else values[f"{stem}-name"]
                for answer, _, stem in self.answers
                if values[f"{stem}-ignore"] or values[f"{stem}-name"]
            }
        try:
            values["mapping"] = Mapping.from_dict(mapping).to_dict()
        except InputError as error:
            raise forms.ValidationError(str(error)) from None


class ChoicesForm(forms.Form):
    added = forms.CharField(
        label="Add a choice",
        required=False,
        max_length=ANSWER_SIZE,
        help_text="For experts to pick, though no worker did.",
    )

    def __init__(self, listed: list[Choice], data: Any = None) -> None:
        super().__init__(data)
        self.listed = listed
        for place, choice in enumerate(listed, start=1):
            merges = [
                (str(other.pk), f"Merged into {other.name[:60]}") for other in listed if other != choice
            ]
            fields = {
                "place": forms.FloatField(initial=place),
                "name": forms.CharField(initial=choice.name, max_length=ANSWER_SIZE),
                "use": forms.ChoiceField(
                    choices=[("", "Counted"), ("ignored", "Ignored"), *merges],
                    initial="ignored" if choice.ignored else str(choice.merged_into_id or ""),
                    required=False,
                ),
            }
            for (part, field), word in zip(fields.items(), ("Place of", "Name of", "Votes for"), strict=True):
                field.widget.attrs["aria-label"] = f"{word} {choice.name}"
                self.fields[f"{part}-{choice.pk}"] = field

    def rows(self) -> list[dict[str, Any]]:
        parts = ("place", "name", "use")
        return [{"choice": c} | {part: self[f"{part}-{c.pk}"] for part in parts} for c in self.listed]

    def edits(self) -> list[choices.Edit]:
        values = self.cleaned_data
        edits = []
        # Of two with the same place, the one that was moved there gets it.
        places = {
            c.pk: (values[f"place-{c.pk}"], values[f"place-{c.pk}"] - n) for n, c in enumerate(self.listed, 1)
        }
        for pk in sorted(places, key=places.__getitem__):
            use = values[f"use-{pk}"]
            target = int(use) if use.isdigit() else None
            edits.append(
                choices.Edit(id=pk, name=values[f"name-{pk}"], merged_into=target, ignored=use == "ignored")
            )
        if values["added"]:
            edits.append(choices.Edit(id=None, name=values["added"], merged_into=None, ignored=False))
        return edits
