from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import numpy as np
from django import forms

from crowdweb.collecting.controls import MOST_EXAMPLES
from crowdweb.collecting.models import MAX_TEXT, Collection, State
from crowdweb.core.forms import EditForm
from crowdweb.core.paging import as_ids
from crowdweb.experts.answers import KEYED_CHOICES
from crowdweb.experts.models import Mark
from crowdweb.synsets.models import Image, Snapshot, Synset
from crowdweb.synsets.tags.answers import Tags, texts_of

#: How many images are offered as examples.
_OFFERED = 18


class PercentField(forms.FloatField):
    """Shown as 95, and cleaned to 0.95."""

    def prepare_value(self, value: Any) -> Any:
        return f"{100 * value:g}" if isinstance(value, float) else value

    def clean(self, value: Any) -> float:
        return round(super().clean(value) / 100, 8)


class SettingsForm(forms.ModelForm):
    confidence = PercentField(
        label="Confidence, in %",
        min_value=50,
        max_value=99.9999,
        widget=forms.NumberInput(attrs={"step": "any"}),
        help_text="An image is settled once its label is this likely.",
    )

    class Meta:
        model = Collection
        fields = [
            *("budget", "max_votes", "confidence", "votes_per_worker", "votes_per_image", "members_only"),
            *("practice", "grid", "consent", "completion_code", "return_url"),
        ]
        labels = {
            "budget": "Budget, in votes",
            "max_votes": "Most votes an image",
            "votes_per_worker": "Votes for each worker",
            "votes_per_image": "Or: raters an image",
            "practice": "Practice images",
            "grid": "Ask yes/no as a grid: tap all that match",
            "members_only": "Only for the project's members, signed in",
            "consent": "Consent text",
            "return_url": "Return address",
        }
        help_texts = {
            "budget": "Leave it empty for no limit.",
            "max_votes": "Imported votes count too.",
            "votes_per_worker": "Leave it empty for no limit.",
            "votes_per_image": "A fixed number, to study agreement. It replaces the confidence and the most votes.",
            "practice": "Expert-labelled images that come first, with the right answer after each.",
            "members_only": "Invite people in the annotator role, and they can vote but see nothing else.",
            "consent": "Workers must agree to it before their first task.",
            "completion_code": "Shown at the end. Workers from Prolific get a link that takes it back there.",
            "return_url": "For another platform: where workers go at the end.",
        }
        widgets = {"consent": forms.Textarea(attrs={"rows": 3}), "return_url": forms.URLInput}

    def limits(self) -> list[forms.BoundField]:
        return self.visible_fields()[:6]

    def others(self) -> list[forms.BoundField]:
        return self.visible_fields()[6:]


class EditSettingsForm(EditForm, SettingsForm):
    pass


class InstructionsForm(EditForm):
    """The text, and a choice for each picture that is to be an example."""

    instructions = forms.CharField(
        required=False,
        max_length=MAX_TEXT,
        widget=forms.Textarea(attrs={"rows": 4}),
        help_text="Say what counts, and what to do in the close cases. Workers also see the definitions.",
    )

    def __init__(self, data: Any, synset: Synset, examples: Mapping[int, int], **options: Any) -> None:
        super().__init__(data, **options)
        snapshot = synset.current
        labelled = synset.verdicts.filter(mark=Mark.LABELLED, trains=True).order_by("-pk")
        if synset.has_tags:
            # Of all the sets of tags, those that experts gave lately are offered.
            given = [*examples.values(), *labelled.values_list("choice", flat=True)[:_OFFERED]]
            tags = Tags(synset)
            names = {pk: tags.describe(text) for pk, text in texts_of(synset.pk, given).items()}
            self.choices = {name: pk for pk, name in names.items()}
        else:
            names = {pk: snapshot.choices[place]["name"] for pk, place in snapshot.choice_index.items()}
            self.choices = {choice["name"]: choice["id"] for choice in snapshot.choices}
        sent = [name.removeprefix("example-") for name in data or () if name.startswith("example-")]
        latest = labelled.values_list("image", flat=True)[: _OFFERED // 2]
        ids = as_ids(sent[:100]) or list(dict.fromkeys([*examples, *latest, *_spread(snapshot)]))
        found = synset.images_by_id(compress(ids, snapshot.image_rows(ids) >= 0))
        self.images = [found[pk] for pk in ids if self.choices and pk in found and found[pk].src][:_OFFERED]
        self.typed = len(self.choices) > KEYED_CHOICES and not synset.has_tags
        for image in self.images:
            attrs = {"aria-label": f"{image.short_key[:80]} is an example of"}
            self.fields[f"example-{image.pk}"] = forms.ChoiceField(
                required=False,
                choices=[("", "–"), *((name, name) for name in self.choices)],
                initial=names.get(examples.get(image.pk, 0), ""),
                widget=forms.TextInput(attrs | {"list": "choices"}) if self.typed else forms.Select(attrs),
            )

    def tiles(self) -> Iterator[tuple[Image, forms.BoundField]]:
        return ((image, self[f"example-{image.pk}"]) for image in self.images)

    def examples(self) -> dict[int, int]:
        names = {image.pk: self.cleaned_data.get(f"example-{image.pk}") for image in self.images}
        return {pk: self.choices[name] for pk, name in names.items() if name}

    def clean(self) -> dict[str, Any]:
        if len(self.examples()) > MOST_EXAMPLES:
            raise forms.ValidationError(f"Choose at most {MOST_EXAMPLES} examples.")
        return super().clean()


def _spread(snapshot: Snapshot) -> list[int]:
    """Images from all over the synset, since keys often sort by class."""
    rows = np.linspace(0, snapshot.image_count - 1, min(snapshot.image_count, _OFFERED)).astype(int)
    return snapshot.arrays.take("images", np.random.default_rng(0).permutation(rows))["id"].tolist()


class MoreSynsetsForm(forms.Form):
    every_synset = forms.BooleanField(required=False, label="All of them")
    synsets: Any = forms.ModelMultipleChoiceField(None, required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, data: Any, first: Synset) -> None:
        super().__init__(data)
        synsets = first.project.synsets.visible().asked().filter(snapshot__image_count__gt=0)
        self.first, self.others = first, synsets.exclude(pk=first.pk).order_by("name", "pk")
        self.fields["synsets"].queryset = self.others.select_related(None)  # type: ignore[attr-defined]

    def chosen(self) -> list[Synset]:
        given = self.cleaned_data if self.is_valid() else {}
        ticked = self.others.filter(pk__in=given.get("synsets", []))
        return [self.first, *(self.others if given.get("every_synset") else ticked)]


class ChangeForm(forms.Form):
    """The live page's controls. Each sends one field."""

    state = forms.ChoiceField(choices=State.choices, required=False)
    budget = forms.IntegerField(min_value=1, max_value=10**9, required=False)
