from typing import Any

from django import forms

from crowdweb.core.forms import refusal_in
from crowdweb.releases.datasets import columns, recipes
from crowdweb.releases.datasets.models import Conflicts, Dataset, RareClasses
from crowdweb.releases.models import Release
from crowdweb.releases.selection import FLAGS

#: With more yes/no synsets than this, a list of check boxes is no help.
_LISTED = 40


class DatasetForm(forms.Form):
    classes = forms.ChoiceField(required=False, widget=forms.Select({"data-picks": True}))
    synsets = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, label="Yes/no synsets that are classes"
    )
    split_by = forms.ChoiceField(label="Splits", required=False)
    group_by = forms.ChoiceField(label="Keep in one split all pictures of the same", required=False)
    validation = forms.IntegerField(label="Validation, %", initial=0, min_value=0, max_value=99)
    test = forms.IntegerField(label="Test, %", initial=20, min_value=0, max_value=99)
    seed = forms.IntegerField(initial=0, min_value=0, max_value=recipes.MAX_SEED)
    min_probability = forms.FloatField(label="Least probability", required=False, min_value=0, max_value=1)
    conflicts = forms.ChoiceField(
        label="Pictures that several synsets accept, or whose copies are labelled differently",
        choices=Conflicts,
        required=False,
    )
    rare_classes = forms.ChoiceField(
        label="Classes that are too small to be in every split", choices=RareClasses, required=False
    )
    keep = forms.MultipleChoiceField(
        label="Also keep images that are",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        choices=[(flag, "not viewable" if flag == "unseen" else flag) for flag in FLAGS],
    )

    def __init__(self, release: Release, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.release = release
        fields: Any = self.fields
        parts = list(release.parts.only("key", "name", "question", "choices", "release").order_by("pk"))
        # A question goes by its first tag's part.
        questions = {part.question: part.pk for part in reversed(parts) if part.question}
        self.keys = {str(part.pk): part.question or part.key for part in parts}
        parts = [part for part in parts if not part.question]
        yes_no = [(part.pk, part.name[:80]) for part in parts if recipes.yes_of(part.choices) is not None]
        self.yes_no, self.has_tags = {str(pk) for pk, _ in yes_no}, bool(questions)
        each = [(pk, f"The tags of {key[:80]}") for key, pk in questions.items()]
        each += [(part.pk, f"The choices of {part.name[:80]}") for part in parts]
        fields["classes"].choices = [("", "The names of the yes/no synsets")] * (len(yes_no) > 1) + each
        fields["synsets"].choices, fields["synsets"].initial = yes_no, [pk for pk, _ in yes_no]
        if not 2 < len(yes_no) <= _LISTED:
            del fields["synsets"]
        names, given = columns.offered(release)
        self.initial.setdefault("split_by", given)
        fields["split_by"].choices = [("", "Make new ones"), *((n, f"As given in “{n[:60]}”") for n in names)]
        fields["group_by"].choices = [("", "Nothing"), *((name, name[:60]) for name in names)]
        if not names:
            del fields["split_by"], fields["group_by"]

    @staticmethod
    def split_of(dataset: Dataset) -> dict[str, Any]:
        if dataset.split_by:
            return {}
        shares = {name: round(100 * dict(dataset.splits).get(name, 0)) for name in ("validation", "test")}
        return shares | {"seed": dataset.seed, "group_by": dataset.group_by}

    @classmethod
    def values_of(cls, dataset: Dataset) -> dict[str, Any]:
        """What would ask for this training set again."""
        as_stored = ("conflicts", "rare_classes", "keep", "split_by", "group_by")
        values = {name: getattr(dataset, name) for name in as_stored}
        if dataset.by_synset and not dataset.has_tags:
            values["synsets"] = dataset.parts
        else:
            values["classes"] = dataset.parts[0]
        if dataset.min_probability == dataset.min_model_probability:
            values["min_probability"] = dataset.min_probability
        return values | cls.split_of(dataset)

    def clean(self) -> None:
        data = self.cleaned_data
        if self.errors:
            return
        if (train := 100 - data["validation"] - data["test"]) <= 0:
            raise forms.ValidationError("Validation and test together must leave some pictures to train on.")
        picked = [data["classes"]] if data["classes"] else data.get("synsets")
        if not data["classes"] and picked is not None and len(picked) < 2:
            raise forms.ValidationError(
                "Tick at least two synsets, or take the choices of one as the classes."
            )
        if not picked or set(picked) == self.yes_no:
            picked = sorted(self.yes_no) if self.has_tags and self.yes_no else None
        shares = {"train": train / 100, "validation": data["validation"] / 100, "test": data["test"] / 100}
        same = ("seed", "min_probability", "keep", "conflicts", "rare_classes", "group_by", "split_by")
        options = {name: data[name] for name in same if data.get(name) not in (None, "")}
        options |= {"synsets": picked and [self.keys[pk] for pk in picked]}
        with refusal_in(self):
            splits = None if data.get("split_by") else shares
            self.dataset = recipes.describe(self.release, splits=splits, **options)
