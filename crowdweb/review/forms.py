"""What the review pages post."""

from dataclasses import replace
from typing import Any

from django import forms
from django.http import QueryDict

from aggregation import InputError, methods
from aggregation.methods import THRESHOLD, Method, Parameter
from crowdweb.core.api import MAX_ID
from crowdweb.core.forms import cleaned
from crowdweb.core.paging import as_number
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer, answer_by_value
from crowdweb.synsets.models import Synset


class RunForm(forms.Form):
    """One method's parameters. An empty field stands for the default."""

    def __init__(self, method: Method, choices: int, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id=f"{method.name}-%s")
        self.method = method
        self._parameters = [p for p in method.all_parameters if p is not THRESHOLD or choices == 2]
        self.fields.update({parameter.name: _field(parameter) for parameter in self._parameters})

    def clean(self) -> dict[str, Any]:
        values = {}
        for parameter in self._parameters:
            if (given := self.cleaned_data.get(parameter.name, "")) != "":
                try:
                    values[parameter.name] = parameter.clean(given)
                except InputError as error:
                    self.add_error(parameter.name, str(error))
        return values


def _field(parameter: Parameter) -> forms.Field:
    shared: dict[str, Any] = {"label": parameter.name, "help_text": parameter.help, "required": False}
    if parameter.kind is bool:
        return forms.BooleanField(initial=parameter.default, **shared)
    return forms.CharField(widget=forms.TextInput({"placeholder": str(parameter.default)}), **shared)


def offered(synset: Synset) -> list[Method]:
    """The methods that can run on a synset, the default first."""
    choices = len(synset.current.choices)
    return [method for method in methods.offered().values() if choices <= 2 or not method.binary]


class ChooseForm(forms.Form):
    run = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)


class JudgeForm(forms.Form):
    note = forms.CharField(required=False, max_length=2000)
    settles = forms.BooleanField(required=False)
    keeps = forms.BooleanField(required=False)


class RegionForm(forms.Form):
    answer = forms.CharField()
    #: What the reviewer confirmed: so many images, of this layout of the map.
    count = forms.IntegerField()
    layout = forms.CharField()


class UndoForm(forms.Form):
    action = forms.UUIDField()


def answers_in(data: QueryDict, synset: Synset) -> tuple[list[tuple[int, Answer]], bool]:
    """One `answer` for each `image`, with the rest of a `JudgeForm`; and whether it `keeps` experts' labels."""
    ids, values = [as_number(image) or 0 for image in data.getlist("image")], data.getlist("answer")
    if not ids or len(ids) != len(values):
        raise InputError("Give one answer for each image.")
    if not all(ids):
        raise InputError(experts.NO_SUCH_IMAGE)
    remarks = cleaned(JudgeForm(data))
    keeps = remarks.pop("keeps")
    answers = {value: replace(answer_by_value(synset, value), **remarks) for value in set(values)}
    return [(pk, answers[value]) for pk, value in dict(zip(ids, values, strict=True)).items()], keeps
