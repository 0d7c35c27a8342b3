"""All methods at a glance; starting, repeating and choosing runs."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import date
from django.views.decorators.http import require_POST

from aggregation import methods
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.forms import cleaned
from crowdweb.core.paging import Pager
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.tables import truth
from crowdweb.review import forms, tiles
from crowdweb.runs import outcomes, scheduler
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.models import Synset

_OLDER = 20


@synset_page(post=Role.EXPERT)
def runs(request: HttpRequest, synset: Synset) -> HttpResponse:
    if synset.has_tags:
        return redirect("disagreements", synset.pk)
    choices = len(synset.current.choices)
    run_forms = {method.name: forms.RunForm(method, choices) for method in forms.offered(synset)}
    if posted := request.method == "POST":
        method = methods.get(request.POST.get("method", ""))
        run_forms[method.name] = form = forms.RunForm(method, choices, request.POST)
        if form.is_valid():
            return redirect(scheduler.start(synset, method.name, form.cleaned_data, user=user_of(request)))

    every = synset.runs.with_arrays()
    final, latest = final_run(synset), list(every.latest_of_each())
    if final and final not in latest:
        latest.append(final)
    rows = [(run, _summary(run), _accuracy(run)) for run in in_method_order(latest)]
    older = every.exclude(pk__in=[run.pk for run in latest]).order_by("-pk")
    pager = Pager.of(request, older.count(), _OLDER)
    shown = list(older[pager.start : pager.stop])
    with_news(synset, latest + shown)
    context = {
        "synset": synset,
        "final": final,
        "latest": rows,
        "scored": any(accuracy is not None for *_, accuracy in rows),
        "older": [(run, _summary(run), None) for run in shown],
        "pager": pager,
        "default": methods.get(methods.DEFAULT),
        "forms": run_forms.values(),
        "refused": posted,
    }
    return render(request, "review/runs.html", context, status=400 if posted else 200)


@require_POST
def repeat(request: HttpRequest, pk: int) -> HttpResponse:
    run = fetch(request, Run.objects.whole(), pk, Role.EXPERT)
    return redirect(scheduler.repeat(run, user=user_of(request)))


@synset_action()
def choose(request: HttpRequest, synset: Synset) -> HttpResponse:
    chosen = cleaned(forms.ChooseForm(request.POST))["run"]
    run = fetch(request, Run.objects.whole(), chosen, Role.EXPERT) if chosen else None
    scheduler.choose(synset, run)
    giver = f"The latest run of {methods.DEFAULT}"
    if run:
        giver = f"The run of {run} from {date(run.created, 'j M, H:i')} UTC"
    messages.success(request, f"{giver} now gives the final labels.")
    return redirect("runs", synset.pk)


def _summary(run: Run) -> dict[str, str | int]:
    if run.arrays_id is None:
        return {}
    overturned, ties = outcomes.counts(run)
    tally = tiles.tally(run.seen.choice_names, run.label_counts)
    return {"tally": tally, "overturned": overturned, "ties": ties}


def _accuracy(run: Run) -> float | None:
    score = truth.accuracy(run)
    return score[0] / score[1] if score else None


def in_method_order(found: Iterable[Run]) -> list[Run]:
    """As the registry has them. A method that it has since lost comes last."""
    places = {name: place for place, name in enumerate(methods.offered())}
    return sorted(found, key=lambda run: (places.get(run.method, len(places)), -run.pk))


def with_news(synset: Synset, runs: Sequence[Any]) -> Sequence[Run]:
    """Each finished run gets `news`: what it saw that its method's run before it had not."""
    done = synset.runs.done().order_by("pk")
    fields = ("pk", "method", "parameters", "snapshot", "snapshot__vote_count", "expert_count", "evidence")
    wanted, latest = {run.pk: run for run in runs}, dict[str, Any]()
    for run in done.values_list(*fields, named=True):
        if run.pk in wanted:
            before = latest.get(run.method)
            wanted[run.pk].news = _news(before, run) if before else f"earliest run of {run.method}"
        latest[run.method] = run
    return runs


def _news(before: Any, run: Any) -> str:
    method, news = methods.offered().get(run.method), []
    if votes := run.snapshot__vote_count - before.snapshot__vote_count:
        news.append(_more_or_fewer(votes, "vote"))
    elif run.snapshot != before.snapshot:
        news.append("changed votes, images or choices")
    if method and method.uses_expert and (labels := run.expert_count - before.expert_count):
        news.append(_more_or_fewer(labels, "expert label"))
    if method and method.uses_features and run.evidence != before.evidence:
        news.append("changed features or predictions")
    if run.parameters != before.parameters:
        news.append("other parameters")
    return f"with {', '.join(news)}" if news else "run again"


def _more_or_fewer(difference: int, noun: str) -> str:
    return counted(abs(difference), f"{'more' if difference > 0 else 'fewer'} {noun}")
