"""Splitting a choice into narrower ones. Its votes are kept as they were cast, and their workers are asked again."""

from collections.abc import Sequence
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers.contract import ANSWER_SIZE, quoted
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting import controls
from crowdweb.collecting.models import Collection
from crowdweb.core.api import Accepted, Id, valid
from crowdweb.core.jobs.models import Job
from crowdweb.core.templatetags.pages import counted
from crowdweb.synsets.models import Choice, Synset
from crowdweb.votes import choices, ledger
from crowdweb.votes.choices import Edit


class Split(NamedTuple):
    #: It counts the votes again.
    job: Job
    images: int
    #: Those that ask again. There are none for votes that came in files.
    collections: list[Collection]


@transaction.atomic
def split(synset: Synset, choice_id: int, parts: Sequence[Edit], *, user: User | None) -> Split:
    """The parts take its place in the order. One may be a choice that exists, and one may take over its name."""
    if synset.owner.has_tags:
        raise InputError("A tag can't be split. Add the new tags to its question.")
    synset.lock()
    listed = choices.listed(synset)
    counting = {fold(one.name): one for one in listed if not (one.ignored or one.merged_into_id)}
    old = next((one for one in counting.values() if one.pk == choice_id), None)
    if old is None:
        raise InputError("That choice does not count in this synset. It may have been split already.")
    names = {fold(part["name"]) for part in parts}
    if len(names) < max(len(parts), 2):
        raise InputError(f"Give at least two different choices to split {quoted(old.name)} into.")
    del counting[fold(old.name)]
    if names & {fold(old.name), old.answer}:
        _vacate(old)
    merged = [one for one in listed if one.merged_into_id == old.pk and not one.ignored]
    for one in merged:
        if one.answer in names:
            _vacate(one)
    edits = []
    for one in listed:
        if one == old:
            edits += [part for part in parts if fold(part["name"]) not in counting]
        is_aside = one == old or one in merged
        edits.append(
            Edit(id=one.pk, name=one.name, ignored=True, split=True)
            if is_aside
            else Edit(id=one.pk, name=one.name)
        )
    ids, images = [one.pk for one in (old, *merged)], image_count(synset, old)
    job = choices.edit(synset, edits, user=user)
    return Split(job, images, controls.ask_again(synset, ids))


def _vacate(choice: Choice) -> None:
    """Free a choice's name for a narrower one, so that its own votes don't take on that meaning."""
    choice.name = f"{choice.name} (before the split)"
    choice.answer = f"{choice.answer} (choice {choice.pk})"
    choice.save()


def image_count(synset: Synset, choice: Choice) -> int:
    ids = [choice.pk, *synset.choices.filter(merged_into=choice, ignored=False).values_list("pk", flat=True)]
    return ledger.visible(synset).filter(choice__in=ids).values("image").distinct().count()


class SplitForm(forms.Form):
    parts = forms.CharField(
        label="Split it into",
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
        help_text="One on each line. A definition may follow a colon.",
    )


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest, pk: int, choice_id: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    choice = get_object_or_404(synset.choices, pk=choice_id)
    form = SplitForm(request.POST if request.method == "POST" else None, label_suffix="")
    if form.is_valid():
        try:
            done = split(synset, choice.pk, choices.parse(form.cleaned_data["parts"]), user=user_of(request))
        except InputError as error:
            form.add_error("parts", str(error))
        else:
            told = f"{choice} is split. Its votes on {counted(done.images, 'image')} are set aside"
            if done.collections:
                messages.success(request, f"{told}, and the link asks their workers again.")
                return redirect(done.collections[-1])
            messages.success(request, f"{told}. Import or collect new ones for those images.")
            return redirect("choices", pk)
    context = {"synset": synset, "choice": choice, "form": form, "images": image_count(synset, choice)}
    return render(request, "synsets/split_choice.html", context, status=400 if form.errors else 200)


class NewChoiceSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=ANSWER_SIZE)
    definition = serializers.CharField(max_length=choices.DEFINITION_SIZE, required=False, allow_blank=True)


class SplitAccepted(Accepted):
    images = serializers.IntegerField(help_text="Those that had a vote for it.")
    collections = serializers.ListField(child=Id(), help_text="Those that ask again.")


class SplitChoice(APIView):
    @extend_schema(request=NewChoiceSerializer(many=True), responses={202: SplitAccepted})
    def post(self, request: Request, pk: int, choice_id: int) -> Response:
        """Split a choice into these. Its votes are set aside, and collections ask their workers again."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
        choice = get_object_or_404(synset.choices, pk=choice_id)
        given = valid(NewChoiceSerializer, request.data, many=True, max_length=choices.EDITS_AT_ONCE)
        parts = [Edit(id=None, name=one["name"], definition=one.get("definition", "")) for one in given]
        done = split(synset, choice.pk, parts, user=user_of(request))
        asking = [collection.pk for collection in done.collections]
        return Response({"job": done.job.pk, "images": done.images, "collections": asking}, status=202)
