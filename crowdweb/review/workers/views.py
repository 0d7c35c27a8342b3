from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from crowdweb.accounts.projects.access import user_of
from crowdweb.core.forms import cleaned
from crowdweb.core.jobs.models import Job
from crowdweb.core.paging import Pager, one_of, whole_number
from crowdweb.review import tags
from crowdweb.review.workers import charts, detail, export, flags, previews
from crowdweb.review.workers.other_synsets import OtherSynsets
from crowdweb.review.workers.roster import DEFAULT_ORDER, FILTERS, ORDERS, Roster, run_of
from crowdweb.runs.models import Run
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.models import Synset, Worker
from crowdweb.votes import exclusions, model_workers

_COLUMNS = {
    "worker": "Worker",
    "weight": "Weight",
    "votes": "Votes",
    "agreement": "With the labels",
    "expert_agreement": "With the expert",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "pace": "Pace",
}
_FEW_SYNSETS = 10


class ReasonForm(forms.Form):
    reason = forms.CharField(
        required=False, max_length=exclusions.MAX_REASON, help_text="For the others in this project."
    )


@synset_page()
def workers(request: HttpRequest, synset: Synset) -> HttpResponseBase:
    if synset.has_tags:
        return tags.workers(request, synset)
    asked = whole_number(request, "run")
    run = run_of(synset, asked)
    excluded = list(synset.exclusions.select_related("worker", "created_by").order_by("-pk"))
    context: dict[str, Any] = {"synset": synset, "run": run, "exclusions": excluded}
    if run is None or (run.stale and not asked):
        coming = synset.runs.pending().select_related("job").order_by("pk").first()
        context["pending"] = coming and coming.job
    in_project = Worker.objects.filter(project=synset.project_id)
    if changed := in_project.filter(pk=whole_number(request, "changed") or 0).first():
        context |= {"changed": changed, "is_excluded": any(row.worker_id == changed.pk for row in excluded)}
    if run is None:
        return render(request, "workers/workers.html", context)

    roster = Roster(run, one_of(request, "choice", run.seen.choice_names))
    order, flag = one_of(request, "sort", ORDERS) or DEFAULT_ORDER, one_of(request, "flag", FILTERS)
    search = request.GET.get("search", "")
    rows = roster.select(order, flag, search)
    if request.GET.get("format") == "csv":
        return export.as_csv(synset, roster, rows, whole=not (flag or search))
    pager = Pager.of(request, len(rows), 25)
    records = roster.records(rows[pager.start : pager.stop])
    query = f"?run={asked}" if asked else ""
    context |= {
        "roster": roster,
        "records": [record | {"pace": flags.duration(record["pace"])} for record in records],
        "pager": pager,
        "plots": charts.rate_plots(roster, query) if len(roster.choices) > 1 else [],
        "headings": _headings(order),
        "filters": _filters(roster),
        "flag": flag,
        "search": search,
        "order": order,
        "query": query,
        "runs": _runs_beside(run, synset),
    }
    return render(request, "workers/workers.html", context)


@synset_page()
def worker(request: HttpRequest, synset: Synset, worker_pk: int) -> HttpResponse:
    worker, exclusion = detail.member(synset, worker_pk)
    if synset.has_tags:
        return tags.to_worker(synset, worker.key)
    worker_detail = detail.of_worker(synset, worker, exclusion, whole_number(request, "run"))
    others = OtherSynsets(synset, worker, namesakes="namesakes" in request.GET)
    context: dict[str, Any] = {
        "synset": synset,
        "worker": worker,
        "exclusion": exclusion,
        "worker_detail": worker_detail,
        "others": others.records(0, len(others) if "all" in request.GET else _FEW_SYNSETS),
        "other_count": len(others),
        "has_unrelated": others.has_unrelated,
    }
    if worker_detail:
        if "label" in request.GET and "said" in request.GET:
            worker_detail.only(request.GET["label"], request.GET["said"])
        pager = Pager.of(request, len(worker_detail.differences), 12)
        context |= {
            "record": worker_detail.record,
            "pace": flags.duration(worker_detail.record["pace"]),
            "plot": charts.time_plot(worker_detail),
            "differences": worker_detail.differing(pager.start, pager.stop),
            "pager": pager,
        }
    return render(request, "workers/worker.html", context)


@synset_action()
def start_preview(request: HttpRequest, synset: Synset, worker_pk: int) -> HttpResponse:
    worker, exclusion = detail.member(synset, worker_pk)
    if synset.owner.has_tags:
        return tags.to_worker(synset, worker.key)
    job = previews.start(synset, worker, exclusion is None, user=user_of(request))
    return redirect("worker-preview", synset.pk, worker_pk, job.pk)


@synset_page()
def preview(request: HttpRequest, synset: Synset, worker_pk: int, job_pk: int) -> HttpResponse:
    worker, exclusion = detail.member(synset, worker_pk)
    job = synset.project.jobs.filter(kind=previews.KIND, pk=job_pk).first()
    if job is None or (job.arguments["synset"], job.arguments["worker"]) != (synset.pk, worker_pk):
        raise Http404("There is no such preview.")
    if job.arguments["exclude"] == bool(exclusion):  # It has been done since.
        return redirect("worker", synset.pk, worker_pk)
    examples = job.result.get("examples", [])
    images = synset.images_by_id([example["id"] for example in examples])
    worker_detail = None if exclusion else detail.of_worker(synset, worker, None, None)
    titles = [flag["title"] for flag in worker_detail.record["flags"]] if worker_detail else []
    context: dict[str, Any] = {
        "synset": synset,
        "worker": worker,
        "job": job,
        "excluding": exclusion is None,
        "examples": [row | {"image": images[row["id"]]} for row in examples if row["id"] in images],
        "form": ReasonForm(initial={"reason": "; ".join(titles)[: exclusions.MAX_REASON]}),
    }
    return render(request, "workers/preview.html", context)


@synset_action()
def change(request: HttpRequest, synset: Synset, worker_pk: int, exclude: bool) -> HttpResponse:
    worker, _ = detail.member(synset, worker_pk)
    reason = cleaned(ReasonForm(request.POST))["reason"]
    job = exclusions.start(synset, worker, exclude, reason, user=user_of(request))
    onward = reverse("workers", args=[synset.pk], query={"changed": worker.pk})
    Job.objects.filter(pk=job.pk).update(next_url=onward)
    return redirect(job)


@synset_action()
def mark(request: HttpRequest, synset: Synset, worker_pk: int) -> HttpResponse:
    worker, _ = detail.member(synset, worker_pk)
    is_model = request.POST.get("model") == "true"
    model_workers.mark(synset.project, [worker.pk], is_model, user=user_of(request))
    return redirect("worker", synset.pk, worker_pk)


def _headings(order: str) -> list[dict[str, str]]:
    states = {order: "ascending"} if order in _COLUMNS else {order[1:]: "descending"}
    return [
        {"title": title, "state": states.get(name, ""), "next": f"-{name}" if order == name else name}
        for name, title in _COLUMNS.items()
    ]


def _filters(roster: Roster) -> list[dict[str, Any]]:
    titles = {"any": "Flagged"} | flags.TITLES
    if len(usual := set(roster.profiles["usual_choice"][roster.flagged("one_answer")].tolist())) == 1:
        titles["one_answer"] = f"Always says {roster.choices[usual.pop()]}"
    counts = {flag: int(roster.flagged(flag).sum()) for flag in titles}
    return [{"flag": flag, "title": titles[flag], "count": count} for flag, count in counts.items() if count]


def _runs_beside(run: Run, synset: Synset) -> list[Run]:
    latest = synset.runs.done().latest_of_each().only("synset", "method", "parameters").order_by("method")
    return [run, *(other for other in latest if other.pk != run.pk)]
