from collections.abc import Mapping
from typing import Any

from django import forms
from django.core import signing
from django.http import QueryDict

from aggregation import InputError
from aggregation.readers import ANSWER_SIZE, quoted
from crowdweb.core.paging import as_number
from crowdweb.synsets.models import Choice
from crowdweb.votes import choices

#: With more choices than this, a script fills in a list of merges when it is opened.
LISTED_MERGES = 50
_PARTS = {"place": "Place of", "name": "Name of", "definition": "Definition of", "use": "Votes for"}
_ONE_A_LINE = "One on each line. A definition may follow a colon."
_USES = {"": "Counted", "ignored": "Ignored", "removed": "None: remove it"}


def _values(choice: Choice, place: int) -> dict[str, str]:
    use = "ignored" if choice.ignored else str(choice.merged_into_id or "")
    # As a one-line input gives them back.
    name, definition = (" ".join(text.splitlines()).strip() for text in (choice.name, choice.definition))
    return {"place": str(place), "name": name, "definition": definition, "use": use}


class _Use(forms.ChoiceField):
    def valid_value(self, value: str) -> bool:
        """Which ids exist is checked when the edits are saved."""
        return value in _USES or as_number(value) is not None


class ChoicesForm(forms.Form):
    """One page of a synset's choices. It saves only what its user changed, so a colleague's changes stay."""

    #: What each field held when the page was shown.
    seen = forms.CharField(widget=forms.HiddenInput)
    added = forms.CharField(
        label="Add choices", required=False, widget=forms.Textarea({"rows": 2}), help_text=_ONE_A_LINE
    )
    ordered = forms.BooleanField(
        label="They are a scale in this order, as grades or stars are", required=False
    )

    def __init__(
        self,
        listed: list[Choice],
        page: list[Choice],
        votes: Mapping[int, int],
        data: QueryDict | None = None,
        ordered: bool = False,
    ) -> None:
        """`page` are the choices to show, unless `data` was sent for others. `votes` are by choice id."""
        self.listed = {choice.pk: choice for choice in listed}
        self.now = {choice.pk: _values(choice, place) for place, choice in enumerate(listed, start=1)}
        self.changed: dict[int, dict[str, str]] = {}
        self.conflicts: list[str] = []
        seen = _unsigned(data.get("seen", "")) if data is not None else {}
        self.page = page if data is None else [self.listed[pk] for pk in seen if pk in self.listed]
        shown = signing.dumps({choice.pk: self.now[choice.pk] for choice in self.page}, compress=True)
        rebased = None if data is None else self._rebased(data, seen) | {"seen": shown}
        super().__init__(rebased, initial={"seen": shown, "ordered": ordered})
        self.fields["ordered"].show_hidden_initial = True
        for choice in self.page:
            fields: dict[str, forms.Field] = {
                "place": forms.FloatField(),
                "name": forms.CharField(max_length=ANSWER_SIZE),
                "definition": forms.CharField(max_length=choices.DEFINITION_SIZE, required=False),
                "use": _Use(choices=self._uses(choice, votes.get(choice.pk) == 0), required=False),
            }
            fields["definition"].widget.attrs["placeholder"] = "What counts as this"
            for part, field in fields.items():
                field.initial = self.now[choice.pk][part]
                field.widget.attrs["aria-label"] = f"{_PARTS[part]} {choice.name}"
                self.fields[f"{part}-{choice.pk}"] = field

    def _rebased(self, data: QueryDict, seen: dict[int, dict[str, str]]) -> dict[str, str]:
        """The user's changes on top of the choices as they are now, which is also what a refused form shows."""
        rebased = {name: data.get(name, "") for name in ("added", "ordered", "initial-ordered")}
        for pk, old in seen.items():
            sent = {part: data.get(f"{part}-{pk}", old[part]).strip() for part in _PARTS}
            mine = {part: value for part, value in sent.items() if value != old[part]}
            if pk not in self.listed:
                if mine and mine.get("use") != "removed":
                    self.conflicts.append(f"Someone else has removed {quoted(old['name'])}.")
                continue
            self.changed[pk] = mine
            for part, value in self.now[pk].items():
                rebased[f"{part}-{pk}"] = mine.get(part, value)
                if part in mine and part != "place" and value not in (old[part], mine[part]):
                    self.conflicts.append(self._conflict(old["name"], part, value))
            target = as_number(mine.get("use", "")) or 0
            if target in seen and target in self.now and self.now[target]["use"] != seen[target]["use"]:
                self.conflicts.append(self._conflict(seen[target]["name"], "use", self.now[target]["use"]))
        return rebased

    def _conflict(self, name: str, part: str, value: str) -> str:
        if part == "name":
            change = f"renamed {quoted(name)} to {quoted(value)}"
        elif part == "definition" and value:
            change = f"defined {quoted(name)} as {quoted(value)}"
        elif part == "definition":
            change = f"cleared the definition of {quoted(name)}"
        elif value.isdigit():
            change = f"merged {quoted(name)} into {quoted(self.listed[int(value)].name)}"
        else:
            change = f"set {quoted(name)} to be {_USES[value].lower()}"
        return f"Someone else has {change}."

    def _uses(self, choice: Choice, unused: bool) -> list[tuple[str, str]]:
        picked = {self.now[choice.pk]["use"], self.data.get(f"use-{choice.pk}")}
        uses = [(value, text) for value, text in _USES.items() if unused or value != "removed"]
        is_few = len(self.listed) <= LISTED_MERGES
        targets = (one for pk, one in self.listed.items() if one != choice and (is_few or str(pk) in picked))
        return uses + [(str(one.pk), f"Merged into {one.name[:60]}") for one in targets]

    def clean_added(self) -> list[choices.Edit]:
        try:
            return choices.parse(self.cleaned_data["added"])
        except InputError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> None:
        if self.conflicts:
            advice = "Nothing was saved. Your changes are still below: save again to have them instead."
            raise forms.ValidationError(" ".join([*dict.fromkeys(self.conflicts), advice]))

    def rows(self) -> list[dict[str, Any]]:
        return [{"choice": c} | {part: self[f"{part}-{c.pk}"] for part in _PARTS} for c in self.page]

    def edits(self) -> list[choices.Edit]:
        """Every choice in its new order, or nothing if nothing was changed."""
        if not (any(self.changed.values()) or self.cleaned_data["added"]):
            return []
        places = {}
        for number, (pk, choice) in enumerate(self.listed.items(), start=1):
            mine = {part: self.cleaned_data[f"{part}-{pk}"] for part in self.changed.get(pk, ())}
            edit = choices.Edit(id=pk, name=mine.get("name", choice.name))
            if "definition" in mine:
                edit["definition"] = mine["definition"]
            if (use := mine.get("use")) is not None:
                edit["merged_into"] = int(use) if use.isdigit() else None
                edit["ignored"], edit["removed"] = use == "ignored", use == "removed"
            # Of two with the same place, the one that was moved there gets it.
            place = mine.get("place", number)
            places[place, place - number] = edit
        return [*(places[place] for place in sorted(places)), *self.cleaned_data["added"]]


def _unsigned(text: str) -> dict[int, dict[str, str]]:
    try:
        return {int(pk): values for pk, values in signing.loads(text).items()}
    except signing.BadSignature:
        raise InputError("That form is too old to tell what you changed. Load the page again.") from None


class SplitForm(forms.Form):
    parts = forms.CharField(
        label="Split it into", widget=forms.Textarea({"rows": 4, "autofocus": True}), help_text=_ONE_A_LINE
    )
