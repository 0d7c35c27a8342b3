"""The forms that make a synset and give it images."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from django import forms
from django.core.files import File
from django.core.files.uploadedfile import UploadedFile
from django.core.handlers.wsgi import LimitedStream
from django.utils.datastructures import MultiValueDict

from aggregation import InputError
from aggregation.choices import ordered
from aggregation.readers import quoted
from crowdweb.core.forms import refusal_in
from crowdweb.imports import additions, uploads
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Synset
from crowdweb.synsets.models.images import WEB_ADDRESS
from crowdweb.votes import choices

_PATHS_BYTES = 64 * 1024**2


class SynsetForm(forms.Form):
    name = forms.CharField(max_length=creation.NAME_SIZE, widget=forms.TextInput({"autocomplete": "off"}))
    definition = forms.CharField(
        max_length=creation.DEFINITION_SIZE,
        required=False,
        widget=forms.TextInput({"autocomplete": "off"}),
        help_text="One line on what counts. Workers and experts see it as they answer.",
    )


class SettingsForm(SynsetForm):
    wnid = forms.CharField(label="WordNet id", max_length=20, required=False, help_text="Such as n02123045.")

    def __init__(self, synset: Synset, data: Any = None) -> None:
        super().__init__(data, initial={name: getattr(synset, name) for name in self.base_fields})
        self.synset = synset
        for field in self.fields.values():
            field.show_hidden_initial = True  # So that a field left alone never undoes a colleague's change.

    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        if "name" in self.changed_data:
            with refusal_in(self, "name"):
                creation.check_name(self.synset.project, name, self.synset)
        return name


class NewSynsetForm(SynsetForm):
    question = forms.ChoiceField(
        choices=[
            ("yes-no", "Yes or no: does the picture show it?"),
            ("several", "Which of several choices?"),
            ("tags", "Which tags apply? Any number, or none."),
        ],
        initial="yes-no",
        required=False,
        widget=forms.RadioSelect,
    )
    choices = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4, "placeholder": "tabby: any striped coat\nsiamese\nanother cat"}),
        help_text="One on each line. A definition may follow a colon.",
    )
    embed = forms.BooleanField(
        required=False,
        label="Let a model sort the photos",
        help_text="It guesses from the names, learns from your labels, and asks you about few. It runs on this server.",
    )

    def clean_choices(self) -> list[Any]:
        text, question = self.cleaned_data["choices"], self.cleaned_data.get("question")
        if question == "yes-no" or not (question or text):
            text = "\n".join(ordered(["yes", "no"]))
        elif "\n" not in text:  # One choice is no question, so this is a list in one line.
            text = text.replace(",", "\n")
        with refusal_in(self, "choices"):
            if len(offered := choices.parse(text)) > 1:
                return offered
            raise InputError("Give at least two choices, one on each line.")
        return []


class AddressesForm(forms.Form):
    addresses = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4, "placeholder": "https://example.org/photos/1.jpg", "wrap": "off"}),
        help_text="One on each line. Browsers load these themselves; the server never fetches them.",
    )

    def clean_addresses(self) -> dict[str, str]:
        lines = [line.strip() for line in self.cleaned_data["addresses"].splitlines()]
        for number, line in enumerate(lines, start=1):
            if line and not (WEB_ADDRESS.match(line) and len(line) <= additions.ADDRESS_SIZE):
                raise forms.ValidationError(f"Line {number:,}: {quoted(line)} is not an http(s) address.")
        if len(addresses := {line: line for line in lines if line}) > additions.ADDRESSES_AT_ONCE:
            raise forms.ValidationError(f"Add up to {additions.ADDRESSES_AT_ONCE:,} addresses at a time.")
        return addresses


@contextmanager
def one_upload(sent: MultiValueDict[str, UploadedFile]) -> Iterator[File]:
    """A request's pictures and ZIPs as one file to import.

    Django takes only a hundred files in a request and drops their folders. So the page's script sends a folder as
    one `file` of all the contents in a row, with `paths`: a JSON list of each one's path and size.
    """
    files = sent.getlist("file")
    if "paths" in sent and len(files) == 1:
        members = _cut(files[0], sent.getlist("paths")[0])
        with uploads.bundle(files[0].name or "pictures", members) as bundle:
            yield bundle
    elif len(files) == 1:
        yield files[0]
    else:
        loose = ((file.name or "", file.file) for file in files if file.file)
        with uploads.bundle(f"{len(files):,} files", loose) as bundle:
            yield bundle


def _cut(contents: UploadedFile, paths: UploadedFile) -> list[tuple[str, IO[bytes]]]:
    try:
        sizes = [(str(path)[:4096], int(size)) for path, size in json.loads(paths.read(_PATHS_BYTES))]
        if min(size for _, size in sizes) < 0 or sum(size for _, size in sizes) != contents.size:
            raise ValueError
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise InputError("The folder did not arrive whole. Choose it again.") from None
    return [(path, LimitedStream(contents, size)) for path, size in sizes]  # type: ignore[arg-type, misc]
