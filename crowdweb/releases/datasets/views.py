from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form, posted, render_forms
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.paging import Pager, whole_number
from crowdweb.imports import originals
from crowdweb.releases import lifecycle
from crowdweb.releases.datasets import entries, plans, readme, recipes
from crowdweb.releases.datasets.forms import DatasetForm
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.label_sets import parts_in_turn
from crowdweb.releases.models import Part, Release
from crowdweb.runs.labels import FinalLabels, final_run
from crowdweb.synsets import bulk, images
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.models import Image, Synset

_CLASSES_SHOWN = 100


@page_with_form
def datasets(request: HttpRequest, pk: int) -> HttpResponse:
    role = Role.EXPERT if request.method == "POST" else Role.VIEWER
    release = fetch(request, Release.objects.visible(), pk, role)
    if key := request.POST.get("original"):
        return redirect(plans.start(recipes.describe(release, "original", [key]), user=user_of(request)))
    initial = _last_split(release)
    if refused := release.datasets.filter(pk=whole_number(request, "like") or 0, original=None).first():
        initial = DatasetForm.values_of(refused)
    form = DatasetForm(release, posted(request), initial=initial)
    if form.is_valid():
        return redirect(plans.start(form.dataset, user=user_of(request)))
    pager = Pager.of(request, release.datasets.count(), 10)
    context = {
        "project": release.project,
        "release": release,
        "form": form,
        "originals": recipes.imported_parts(release),
        "datasets": release.datasets.select_related("job").order_by("-pk")[pager.start : pager.stop],
        "pager": pager,
    }
    return render_forms(request, "datasets/datasets.html", context)


@synset_page(post=Role.EXPERT)
def training_set(request: HttpRequest, synset: Synset) -> HttpResponse:
    """From a synset to a training set: its labels are frozen in a release, and then that is split."""
    project = synset.project
    if request.method == "POST":
        begun = project.releases.filter(frozen=None, job__kind="release", job__status__in=PENDING).first()
        begun = begun or lifecycle.start(project, lifecycle.next_name(project), user=user_of(request))
        return redirect(f"{request.path}?release={begun.pk}")
    release = project.releases.filter(pk=whole_number(request, "release") or 0).first()
    if synset.question:
        return redirect("training-set", synset.question_id)
    family = Part.objects.filter(Q(synset=synset) | Q(synset__question=synset))
    parts = family.filter(release__in=project.releases.visible()).order_by("pk")
    own = set(parts.values_list("pk", flat=True))
    made = Dataset.objects.filter(release__in=parts.values("release")).select_related("job", "release")
    context: dict[str, Any] = {
        "synset": synset,
        "original": originals.of(synset),
        "size": FinalLabels(synset).size or synset.verdicts.exclude(choice=None).count(),
        "run": final_run(synset),
        "release": release,
        "earlier": project.releases.filter(pk__in=parts.values("release")).defer("card").order_by("-pk")[:3],
        "datasets": [one for one in made.defer("release__card").order_by("-pk")[:50] if own & set(one.parts)],
    }
    if release and (part := parts.filter(release=release).first()):
        context["form"] = DatasetForm(release, initial=_last_split(release) | {"classes": part.pk})
        context["originals"] = [one for one in recipes.imported_parts(release) if one == part]
    return render(request, "datasets/training_set.html", context)


def _last_split(release: Release) -> dict[str, Any]:
    """With the last training set's seed and splits, its pictures stay where they were."""
    built = Dataset.objects.filter(release__project=release.project, original=None).exclude(arrays=None)
    last = built.order_by("pk").last()
    return DatasetForm.split_of(last) if last else {}


@require_safe
@consistent_read
def dataset(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = fetch(request, Dataset.objects.whole(), pk, Role.VIEWER)
    context: dict[str, Any] = {"project": dataset.project, "dataset": dataset, "release": dataset.release}
    if dataset.original_id:
        return render(request, "datasets/original.html", context)
    if dataset.done:
        pager = Pager.of(request, dataset.counts["conflicts"], 24)
        context |= {
            "quality": readme.quality(dataset),
            "how_split": readme.how_split(dataset),
            "classes": dataset.table[:_CLASSES_SHOWN],
            "filled": sum(map(any, dataset.counts["stored"])),
            "more_classes": len(dataset.classes[_CLASSES_SHOWN:]),
            "unused": readme.listed(dataset.unused_synsets),
            "train": dataset.split_names[dataset.training_split],
            "conflicts": _conflicts(dataset, pager),
            "pager": pager,
        }
    return render(request, "datasets/dataset.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = fetch(request, Dataset.objects.whole(), pk, Role.ADMIN)
    plans.delete(dataset)
    messages.success(request, "The training set is deleted. Its pictures keep their splits in later ones.")
    return redirect("datasets", dataset.release_id)


def _conflicts(dataset: Dataset, pager: Pager) -> list[tuple[Image, list[dict[str, Any]]]]:
    """Each picture, with the answers that conflict and the ids to review their images by, if they still exist."""
    found, rows = [], defaultdict(list)
    for entry in entries.read(dataset, "conflicts", pager.start, pager.stop):
        # A synset that accepts one copy is also shown where it rejects another.
        accepting = {one.part for one in entry.answers if one.accepted and dataset.by_synset}
        answers = [one for one in entry.answers if one.accepted or one.part in accepting]
        found.append((entry.image, answers))
        for answer in answers:
            rows[answer.part].append(answer.row)
    # Synsets may know one picture under different keys.
    links = {}
    live = Part.objects.filter(pk__in=bulk.among(rows), synset__snapshot__isnull=False)
    for part in parts_in_turn(live.select_related("synset"), ["image_keys"]):
        assert part.synset
        keys = part.arrays.take("image_keys", rows[part.pk]).tolist()
        ids = images.ids_by_key(part.synset, keys)
        for row, key in zip(rows[part.pk], keys, strict=True):
            links[part.pk, row] = {"synset": part.synset_id, "image": ids.get(key)}

    def describe(answer: entries.Answer) -> dict[str, Any]:
        return {
            "name": "not " * (not answer.accepted) + answer.label,
            "probability": answer.probability if answer.accepted else 1 - answer.probability,
            **links.get((answer.part, answer.row), {}),
        }

    return [(image, list(map(describe, answers))) for image, answers in found]
