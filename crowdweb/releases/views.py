from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, Exists, F, OuterRef, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form, posted, refusal_in, render_forms
from crowdweb.core.paging import Pager, as_number, search_text, whole_number
from crowdweb.experts.audits import reports, samples
from crowdweb.experts.audits.forms import SizeForm
from crowdweb.releases import batches, cards, comparisons, lifecycle
from crowdweb.releases.forms import BatchForm, ReleaseForm
from crowdweb.releases.label_sets import finished_run, parts_in, parts_of, release_named, synsets_of
from crowdweb.releases.models import KINDS, Comparison, Release
from crowdweb.releases.paragraph import agreement_sentences, paragraph
from crowdweb.runs.labels import FinalLabels, RunLabels, final_labels
from crowdweb.runs.refreshing import revisions
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.models import Synset

_SOURCES_SHOWN = _AUDITS_SHOWN = 10
#: With more images than this, the page shows first and the images that need votes are counted after.
_COUNTED_AT_ONCE = 20_000


@synset_page()
def export(request: HttpRequest, synset: Synset) -> HttpResponse:
    asking = Synset.objects.visible().filter(pk=synset.owner.pk)
    context = _batch(request, asking, reverse("api:needs-votes", args=[synset.pk]))
    if request.headers.get("HX-Target") == "batch-count":
        return render(request, "releases/_batch_count.html", context)
    name, asked, final = request.GET.get("release"), whole_number(request, "run"), FinalLabels(synset)
    release = release_named(synset.project, name) if name else None
    part = release and max(parts_in(release, synset), key=lambda part: part.size)
    other = None
    # The final run's labels are better with the experts' over them.
    if asked and not (release or synset.has_tags) and asked != (final.run and final.run.pk):
        other = finished_run(synset, asked)
    run = None if release else other or final.run
    which = {"release": release.name} if release else {"run": other.pk} if other else {}
    holding = synset.project.releases.visible().filter(pk__in=parts_of(synset).values("release"))
    context |= {
        "synset": synset,
        "project": synset.project,
        "release": release,
        "releases": holding.only("name", "project").order_by("-pk"),
        "run": run,
        "not_final": bool(other),
        "stale": run and run.revision != synset.revision,
        "size": part.size if part else RunLabels(other).size if other else final.size,
        "unlabelled": 0 if which else synset.current.image_count - final.size,
        "has_pictures": part.card["pictures"] > 0 if part else synset.project.pictures.exists(),
        **_links(request, reverse("api:labels", args=[synset.pk]), which),
    }
    return render(request, "releases/export.html", context)


@require_safe
def project_export(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk)
    if name := request.GET.get("release"):
        return redirect(release_named(project, name))
    asking = project.synsets.visible().asked()
    context = _batch(request, asking, reverse("api:project-needs-votes", args=[pk]))
    if request.headers.get("HX-Target") == "batch-count":
        return render(request, "releases/_batch_count.html", context)
    context |= {
        "project": project,
        "today": _today(project),
        "has_pictures": project.pictures.exists(),
        **_links(request, reverse("api:project-labels", args=[pk]), {}),
    }
    return render(request, "releases/project_export.html", context)


@page_with_form
@consistent_read
def releases(request: HttpRequest, pk: int) -> HttpResponse:
    form = ReleaseForm(posted(request))
    project = fetch_project(request, pk, Role.EXPERT if form.is_bound else Role.VIEWER)
    if form.is_valid():
        with refusal_in(form, "name"):
            release = lifecycle.start(project, **form.cleaned_data, user=user_of(request))
            return redirect("job", release.job_id)
    form.initial["name"] = lifecycle.next_name(project)
    pager = Pager.of(request, project.releases.visible().count())
    if not (today := _today(project))["stale"]:
        del form.fields["allow_stale"]
    context = {
        "project": project,
        "form": form,
        "today": today,
        "releases": project.releases.visible().defer("card").order_by("-frozen")[pager.start : pager.stop],
        "pager": pager,
        "unfinished": _unfinished(project),
    }
    return render_forms(request, "releases/releases.html", context)


@require_safe
def release(request: HttpRequest, pk: int) -> HttpResponse:
    release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
    project, search = release.project, search_text(request)
    parts = release.parts.filter(name__icontains=search)
    pager = Pager.of(request, parts.count() if search else release.synset_count, 25)
    shown = parts.annotate(live=F("synset__snapshot")).order_by("pk")[pager.start : pager.stop]
    measured = reports.quoted(release)
    others = project.releases.visible().exclude(pk=pk).order_by("-frozen").values("pk", "name")
    context = {
        "project": project,
        "release": release,
        "card": release.card,
        "sources": release.card["sources"][:_SOURCES_SHOWN],
        "more_sources": len(release.card["sources"][_SOURCES_SHOWN:]),
        "parts": [(part, cards.shown_audit(part)) for part in shown],
        "measured": measured,
        "paragraph": paragraph(release, measured),
        "agreement": agreement_sentences(release),
        "audits": reports.of(release.audits.whole().order_by("-pk")[:_AUDITS_SHOWN]),
        "audit_form": SizeForm(initial={"sample_size": min(samples.DEFAULT_SIZE, release.label_count)}),
        "superseded": cards.superseded_audits(release),
        "pager": pager,
        "search": search,
        "others": others,
        "previous": others.filter(frozen__lt=release.frozen).first(),
        "has_pictures": release.card["counts"]["pictures"] > 0,
        **_links(request, reverse("api:project-labels", args=[project.pk]), {"release": release.name}),
    }
    return render(request, "releases/release.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    release = fetch(request, Release.objects.visible(), pk, Role.ADMIN)
    return redirect("job", lifecycle.start_deletion(release, user=user_of(request)).pk)


@require_POST
def compare(request: HttpRequest, pk: int) -> HttpResponse:
    release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
    other_id = as_number(request.POST.get("old", "")) or 0
    # Whichever page it is asked from, it runs from the earlier release to the later.
    if later := release.project.releases.filter(pk=other_id, frozen__gt=release.frozen).first():
        release, other_id = later, release.pk
    return redirect(comparisons.start(release, other_id, user=user_of(request)))


@require_safe
def comparison(request: HttpRequest, pk: int) -> HttpResponse:
    found = Comparison.objects.select_related("old", "new__project", "job").defer("old__card", "new__card")
    comparison = fetch(request, found, pk, Role.VIEWER)
    context: dict[str, Any] = {"project": comparison.project, "comparison": comparison}
    differences = comparison.differences.order_by("pk")
    if comparison.done and comparison.synset_count:
        whole = differences.select_related("arrays", "old__arrays", "new__arrays")
        wanted = whole_number(request, "synset")
        if shown := whole.first() if comparison.synset_count == 1 else whole.filter(pk=wanted or 0).first():
            kind = next((kind for kind in KINDS if kind == request.GET.get("kind")), None)
            rows = shown.range_of(kind)
            pager = Pager.of(request, len(rows))
            context |= {
                "shown": shown,
                "kind": kind,
                "kinds": {kind: getattr(shown, kind) for kind in KINDS},
                "changes": comparisons.changes(shown, rows.start + pager.start, rows.start + pager.stop),
            }
        else:
            pager = Pager.of(request, comparison.synset_count)
            most_first = differences.order_by(-(F("changed") + F("added") + F("removed")), "pk")
            context["differences"] = most_first[pager.start : pager.stop]
        context["pager"] = pager
    return render(request, "releases/comparison.html", context)


def _batch(request: HttpRequest, synsets: QuerySet[Synset], url: str) -> dict[str, Any]:
    """For `_batch.html`."""
    form = BatchForm({"confidence": batches.CONFIDENCE, "min_votes": batches.MIN_VOTES} | request.GET.dict())
    images = synsets.aggregate(all=Sum("snapshot__image_count", default=0))["all"]
    counts = form.is_valid() and ("HX-Target" in request.headers or images <= _COUNTED_AT_ONCE)
    count = batches.Batch(synsets, **form.cleaned_data).count() if counts else None
    return {"batch_url": url, "batch_form": form, "batch_count": count}


def _links(request: HttpRequest, path: str, which: Mapping[str, object]) -> dict[str, str]:
    """For `_downloads.html`. The address is percent-encoded, so a shell finds nothing to expand in it."""
    start = f"{path}?{urlencode(which)}&" if which else f"{path}?"
    return {"download_url": f"{start}format=", "api_url": request.build_absolute_uri(f"{start}format=csv")}


def _today(project: Project) -> dict[str, int]:
    """What a release made now would hold."""
    synsets = synsets_of(project).filter(snapshot__image_count__gt=0)
    today = synsets.aggregate(synsets=Count("pk"), labels=Sum("snapshot__image_count", default=0))
    today["stale"] = revisions.with_stale(synsets).filter(stale=True).count()
    for final in final_labels(synsets.filter(snapshot__unvoted_count__gt=0)):
        today["labels"] -= final.snapshot.image_count - final.size
        today["synsets"] -= not final.size
    return today


def _unfinished(project: Project) -> QuerySet[Release]:
    """Those on their way, and those that have failed since the last that worked."""
    later = project.releases.filter(frozen__gt=OuterRef("job__finished"))
    unfinished = project.releases.filter(frozen=None, job__kind="release", job__cancelled=False)
    return unfinished.exclude(Exists(later)).select_related("job").order_by("-pk")
