"""The overview of a synset with no crowd: its pictures sorted into the choices, which can be reworded in place."""

from typing import Any

import numpy as np
from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import retarget

from aggregation import InputError
from aggregation.choices import place_of_yes
from aggregation.readers import ANSWER_SIZE
from aggregation.votes import Ints
from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting.models import State
from crowdweb.core.forms import cleaned, refusal_as_message
from crowdweb.core.jobs.models import PENDING, Job
from crowdweb.core.paging import Pager
from crowdweb.experts.audits import measured
from crowdweb.experts.labelling import solo
from crowdweb.review.overview import counts
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.models import Run
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets.access import synset_action
from crowdweb.synsets.features.models import Kind
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import choices

_STRIP, _PAGE = 10, 20


class ChoiceForm(forms.Form):
    #: None for a new one.
    choice = forms.IntegerField(required=False, min_value=1, max_value=2**53)
    name = forms.CharField(max_length=ANSWER_SIZE)
    definition = forms.CharField(required=False, max_length=choices.DEFINITION_SIZE)


def progress(synset: Synset) -> dict[str, Any]:
    """What is under way, and a `version` that changes when the rest of the board does."""
    outlook = solo.Outlook(synset)
    pictures = synset.project.vector_sets.filter(kind=Kind.PICTURES).select_related("job").first()
    embedding = pictures.job if pictures and pictures.job and pictures.job.pending else None
    counting = Backlog.objects.filter(synset=synset, job__status__in=PENDING).exists()
    busy = bool(embedding or counting or outlook.pending)
    return {
        "synset": synset,
        "outlook": outlook,
        "pictures": pictures,
        "embedding": embedding,
        "busy": busy,
        "version": f"{outlook.run and outlook.run.pk} {synset.snapshot_id} {busy}",
    }


def poll(request: HttpRequest, synset: Synset) -> HttpResponse:
    """Only the line of progress, until there is more to show. Pictures that have not moved must not flicker."""
    if (now := progress(synset))["version"] == request.headers["Board-Version"]:
        return render(request, "overview/_board_progress.html", now)
    return retarget(render(request, "overview/_board.html", context(request, synset)), "#board")


def context(request: HttpRequest, synset: Synset) -> dict[str, Any]:
    now = progress(synset)
    run, pictures, snapshot = now["outlook"].run, now["pictures"], synset.current
    finals = counts.final_counts(FinalLabels(synset))
    pager = Pager.of(request, len(snapshot.choices), _PAGE)
    # From their rows, which show an edit before it is counted.
    shown = synset.choices.in_bulk([choice["id"] for choice in snapshot.choices[pager.start : pager.stop]])
    cards = [
        {"choice": shown[choice["id"]], "size": size} | (_sorted_into(run, choice["id"]) if run else {})
        for choice, size in zip(snapshot.choices, finals, strict=True)
        if choice["id"] in shown
    ]
    latest = synset.runs.select_related("job").defer("findings", "pairs").order_by("pk").last()
    job = pictures and pictures.job
    failed = job and not job.cancelled and job.parts.exclude(error="").first()
    now |= {
        "cards": cards,
        "pager": pager,
        "labelled": sum(finals),
        "unlabelled": snapshot.image_count - sum(finals),
        "yes_no": place_of_yes(snapshot.choice_names) is not None,
        "marked": len(solo.misfit_ids(synset)),
        "fault": failed.error if failed else latest and latest.failure,
        "outdated": latest and not now["busy"] and (not run or run.revision != synset.revision),
        "collecting": synset.collection_parts.filter(collection__state=State.OPEN).exists(),
    }
    if run and (sorted_count := sum(run.label_counts) - run.expert_count):
        cells, misfits = run.results.read("sorted"), run.results.read("misfits")
        doubts = int(cells["doubtful"].sum())
        return now | {
            "sorted_count": sorted_count,
            "doubtful_count": doubts,
            "doubtful": _images(run, run.results.take("doubtful", _spread(doubts))),
            "misfits": _images(run, misfits[_spread(len(misfits))]),
            "measured": measured.wrong_labels(run),
        }
    return now | {"first_images": first_images(synset, _STRIP)}


def first_images(synset: Synset, count: int) -> list[Image]:
    return synset.images_in_order(synset.current.arrays.read("images", 0, count)["id"].tolist())


def _sorted_into(run: Run, choice_id: int) -> dict[str, Any]:
    """The examples run from the surest to the least sure, as the surest alone would hide every mistake."""
    if (place := run.seen.choice_index.get(choice_id)) is None:
        return {}
    start, sure, doubtful = run.results.read("sorted")[place].tolist()
    own = run.label_counts[place] - sure - doubtful
    places = np.append(_spread(sure), sure + doubtful + np.arange(min(own, _STRIP)))[:_STRIP]
    examples = _images(run, run.results.take("by_outcome", start + places))
    return {"sure": sure, "doubtful": doubtful, "own": own, "examples": examples}


def _spread(size: int) -> Ints:
    return np.linspace(0, size - 1, min(size, _STRIP)).round().astype(np.int64)


def _images(run: Run, rows: Ints) -> list[Image]:
    return run.synset.images_in_order(run.seen.image_ids(rows).tolist())


@synset_action(Role.ADMIN)
def reword(request: HttpRequest, synset: Synset) -> HttpResponse:
    """Change one choice's name and definition, and answer with the board."""
    refused: dict[str, Any] = {}
    try:
        _save(request, synset)
    except InputError as error:
        refused = {"problem": str(error), "typed": request.POST}
    return render(request, "overview/_board.html", context(request, synset) | refused)


@synset_action(Role.ADMIN)
def add_choice(request: HttpRequest, synset: Synset) -> HttpResponse:
    """Every label so far stays. The images that fitted no choice are asked about again."""
    back = reverse("label" if "labelling" in request.POST else "synset", args=[synset.pk])
    with refusal_as_message(request):
        job = _save(request, synset)
        onward = reverse("label-again", args=[synset.pk]) if solo.misfit_ids(synset) else back
        Job.objects.filter(pk=job.pk).update(next_url=onward)
        return redirect(job)
    return redirect(back)


@transaction.atomic
def _save(request: HttpRequest, synset: Synset) -> Job:
    given = cleaned(ChoiceForm(request.POST))
    edit = choices.Edit(id=given["choice"], name=given["name"], definition=given["definition"])
    synset.lock()
    # Edits give the new order, so all the choices are named.
    edits = {one.pk: choices.Edit(id=one.pk, name=one.name) for one in choices.listed(synset)}
    return choices.edit(synset, list((edits | {edit["id"]: edit}).values()), user=user_of(request))
