from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from crowdweb.accounts.projects import creating
from crowdweb.accounts.projects.access import fetch, fetch_project, only_votes, projects_of, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.collecting.models import State
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form, posted, refusal_as_message
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.paging import Pager
from crowdweb.experts.audits import measured
from crowdweb.experts.labelling import rounds
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.imports import additions, originals
from crowdweb.review import tags
from crowdweb.review.overview import board, counts, states, steps
from crowdweb.review.raters import meeting
from crowdweb.runs import outcomes, scheduler
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.refreshing import on_demand
from crowdweb.synsets.access import synset_action
from crowdweb.synsets.editing import project_deletion
from crowdweb.synsets.models import Image, Synset

_STATES = states.STATES | {states.NO_VOTES: "No votes yet"}
_EXAMPLES = 7
#: With more choices than this, a table takes the place of a card with examples for each.
_CARDS = 12


class ProjectForm(forms.Form):
    name = forms.CharField(max_length=200, label="Name of the new project")


class Filters(forms.Form):
    search = forms.CharField(required=False, max_length=200)
    state = forms.ChoiceField(required=False, choices=_STATES.items())
    order = forms.ChoiceField(required=False, choices=[(order, order) for order in states.ORDERS])


@page_with_form
def home(request: HttpRequest) -> HttpResponse:
    form = ProjectForm(posted(request))
    if form.is_valid():
        return redirect(creating.create(form.cleaned_data["name"], user_of(request)))
    projects = projects_of(user_of(request)).annotate(
        synset_count=Count("synsets__snapshot", filter=Q(synsets__question=None)),
        vote_count=Sum("synsets__snapshot__vote_count", filter=Q(synsets__question=None), default=0),
    )
    context = {"projects": projects.order_by("-pk"), "form": form, "only_votes": only_votes(user_of(request))}
    return render(request, "overview/home.html", context)


@require_safe
@consistent_read
def project(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk)
    form = Filters(request.GET)
    form.is_valid()  # A mangled filter is left out.
    filters = {name: value for name, value in form.cleaned_data.items() if value}
    synsets = states.synsets_of(project, **filters)
    pager = Pager.of(request, synsets.count(), 50)
    # The page loads again when its job ends. Live votes' jobs, which are put off, end every few seconds.
    jobs = project.jobs.filter(status__in=PENDING, waiting=False, not_before=None)
    context = {
        "project": project,
        "synsets": synsets.defer("snapshot__choices")[pager.start : pager.stop],
        "pager": pager,
        "totals": states.totals(project) | {"images": counts.project_images(project)},
        "filters": {"order": "gain"} | filters,
        "states": _STATES,
        "job": on_demand.in_progress(project) or jobs.order_by("pk").first(),
    }
    return render(request, "overview/project.html", context | steps.of_project(project))


@require_safe
def next_synset(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk, Role.EXPERT)
    waiting = states.synsets_of(project, state="to-label")
    if synset := waiting.filter(pk__in=steps.to_label(project)).first() or waiting.first():
        return redirect("label", synset.pk)
    messages.success(request, "Every synset's key images are labelled.")
    return redirect(project)


@require_POST
def run_stale(request: HttpRequest, pk: int) -> HttpResponse:
    return redirect(on_demand.start(fetch_project(request, pk, Role.EXPERT), user_of(request)))


@synset_action()
def refresh(request: HttpRequest, synset: Synset) -> HttpResponse:
    scheduler.refresh(synset, user=user_of(request))
    return redirect(synset)


@require_safe
@consistent_read
def synset(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, states.with_state(Synset.objects.visible()), pk, Role.VIEWER)
    if "Board-Version" in request.headers:
        return board.poll(request, synset) if synset.current.solo else HttpResponseClientRefresh()
    upload = additions.latest(synset)
    shared = {
        "synset": synset,
        "adding": upload,
        "original": originals.of(synset),
        "broken": upload.report.get("skipped", {}).get("broken picture", 0) if upload else 0,
        "verdicts": synset.verdicts.aggregate(
            labelled=Count("pk", filter=Q(trains=True)),
            disputed=Count("pk", filter=Q(mark=Mark.DISPUTED)),
        ),
    }
    if synset.current.solo:
        return render(request, "overview/solo.html", shared | board.context(request, synset))
    final = FinalLabels(synset)
    labelled = counts.final_counts(final)
    runs = synset.runs.select_related("job").defer("findings", "pairs").order_by("pk")
    overturned = tied = 0
    if run := final.run:
        overturned, tied = (run.disagreement_count, 0) if synset.has_tags else outcomes.counts(run)
    context = tags.overview(request, synset) if synset.has_tags else _choices(request, final, labelled)
    context |= shared | {
        "run": run,
        "overturned": overturned,
        "tied": tied,
        "unlabelled": synset.current.image_count - sum(labelled),
        "standing": rounds.standing(synset),
        "reviewed": synset.expert_labels.filter(source=LabelPurpose.REVIEW).exists(),
        "measured": run and measured.wrong_labels(run),
        "collecting": synset.collection_parts.filter(collection__state=State.OPEN).exists(),
        "study": meeting.study(synset),
        "latest": runs.last(),
        "pending": runs.pending().first(),
    }
    return render(request, "tags/question.html" if synset.has_tags else "overview/synset.html", context)


def _choices(request: HttpRequest, final: FinalLabels, labelled: list[int]) -> dict[str, Any]:
    """A page of the choices with their counts. A few are in their own order, and many by their final labels."""
    choices = [choice | {"final": n} for choice, n in zip(final.snapshot.choices, labelled, strict=True)]
    if as_cards := len(choices) <= _CARDS:
        for choice, examples in zip(choices, _examples(final), strict=True):
            choice["examples"] = examples
    else:
        choices.sort(key=lambda choice: -choice["final"])
    pager = Pager.of(request, len(choices), 50)
    shown = choices[pager.start : pager.stop]
    defined = final.synset.choices.filter(pk__in=[choice["id"] for choice in shown])
    definitions = dict(defined.values_list("pk", "definition"))
    for choice in shown:
        choice["definition"] = definitions.get(choice["id"], "")
    first = [] if final.snapshot.vote_count else board.first_images(final.synset, 2 * _EXAMPLES)
    return {"choices": shown, "as_cards": as_cards, "pager": pager, "first_images": first}


def _examples(final: FinalLabels) -> list[list[Image]]:
    """For each choice, a few of the images that the run is surest of and that still have that label."""
    indices, run = range(len(final.snapshot.choices)), final.run
    if run is None or len(run.seen.choices) > _CARDS:
        return [[] for _ in indices]
    places = [i for c in range(len(run.seen.choices)) for i in run.cell_range(c, c)[:_EXAMPLES]]
    labels = final.of_images(run.seen.image_ids(run.results.take("by_cell", places)))
    images = final.synset.images_by_id(labels.ids.tolist())
    return [[images[pk] for pk in labels.ids[labels.label == i][:_EXAMPLES].tolist()] for i in indices]


@require_POST
def delete_project(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk, Role.ADMIN)
    with refusal_as_message(request):
        project_deletion.start(project, request.POST.get("confirm", ""), user=user_of(request))
        messages.success(request, f"{project} is deleted. Its votes and files are being removed.")
        return redirect("home")
    return redirect("project-settings", pk)
