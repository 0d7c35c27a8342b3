"""What forms, and the pages that show them, share."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from aggregation import InputError

page_with_form = require_http_methods(["GET", "HEAD", "POST"])


def posted(request: HttpRequest) -> QueryDict | None:
    """What binds a form: nothing, unless it was sent."""
    return request.POST if request.method == "POST" else None


def cleaned(form: forms.Form) -> dict[str, Any]:
    """For a form with no field to show an error beside: its values, or else a refusal."""
    if not form.is_valid():
        raise InputError(
            " ".join(f"{name.capitalize()}: {errors[0]}" for name, errors in form.errors.items())
        )
    return form.cleaned_data


@contextmanager
def refusal_in(form: forms.BaseForm, field: str | None = None) -> Iterator[None]:
    """A refusal ends the block, and becomes the form's error."""
    try:
        yield
    except InputError as error:
        form.add_error(field, str(error))


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    """A refusal ends the block, and the next page shows it."""
    try:
        yield
    except InputError as error:
        messages.error(request, str(error))


def render_forms(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """A page, with the status 400 if a form in its context has errors."""
    refused = any(isinstance(value, forms.BaseForm) and value.errors for value in context.values())
    return render(request, template, context, status=400 if refused else 200)


class EditForm(forms.Form):
    """For editing stored values, which it takes as `initial`. It never undoes a change that its page did not show."""

    shown = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stored = repr(sorted(self.initial.items())).encode()
        self.fields["shown"].initial = hashlib.sha256(stored).hexdigest()

    def clean(self) -> dict[str, Any]:
        shown, today = self.cleaned_data.pop("shown", ""), self.fields["shown"].initial
        theirs = [
            f"{self[name].label}: “{self.initial[name]}”"
            for name in self.changed_data
            if name in self.initial
        ]
        if shown and shown != today and theirs:
            self.data = {name: self.data.get(name) for name in self.data} | {"shown": today}
            raise forms.ValidationError(
                f"Not saved: somebody changed this after you opened it. It now has {'; '.join(theirs)}. "
                "Save again to replace that."
            )
        return self.cleaned_data
