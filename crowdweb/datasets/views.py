from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from crowdweb.datasets import building, card, entries
from crowdweb.datasets.forms import DatasetForm
from crowdweb.datasets.models import Dataset
from crowdweb.projects.access import fetch, user_of
from crowdweb.projects.models import Role
from crowdweb.releases.models import Part, Release
from crowdweb.releases.sheets import parts_in_turn
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image
from crowdweb.web.consistency import consistent_read
from crowdweb.web.paging import Pager

_CLASSES_SHOWN = 100


@require_http_methods(["GET", "HEAD", "POST"])
def datasets(request: HttpRequest, pk: int) -> HttpResponse:
    posted = request.method == "POST"
    release = fetch(
        request,
        Release.objects.visible().select_related("project"),
        pk,
        Role.EXPERT if posted else Role.VIEWER,
    )
    # With the last one's seed and splits, its pictures stay where they were.
    last = Dataset.objects.filter(release__project=release.project).exclude(arrays=None).order_by("pk").last()
    initial = last and {
        name: round(100 * dict(last.splits).get(name, 0)) for name in ("validation", "test")
    } | {"seed": last.seed}
    form = DatasetForm(release, request.POST if posted else None, initial=initial)
    if form.is_valid():
        return redirect(building.start(form.dataset, user=user_of(request)))
    pager = Pager.of(request, release.datasets.count(), 10)
    context = {
        "project": release.project,
        "tab": "releases",
        "release": release,
        "form": form,
        "datasets": release.datasets.select_related("job").order_by("-pk")[pager.start : pager.stop],
        "pager": pager,
    }
    return render(request, "datasets/datasets.html", context, status=400 if posted else 200)


@require_safe
@consistent_read
def dataset(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = fetch(request, Dataset.objects.whole(), pk, Role.VIEWER)
    context: dict[str, Any] = {
        "project": dataset.project,
        "tab": "releases",
        "dataset": dataset,
        "release": dataset.release,
    }
    if dataset.done:
        pager = Pager.of(request, dataset.counts["conflicts"], 24)
        context |= {
            "quality": card.quality(dataset),
            "classes": dataset.table[:_CLASSES_SHOWN],
            "more_classes": len(dataset.classes[_CLASSES_SHOWN:]),
            "train": dataset.split_names[dataset.training_split],
            "conflicts": _conflicts(dataset, pager),
            "pager": pager,
        }
    return render(request, "datasets/dataset.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    dataset = fetch(request, Dataset.objects.whole(), pk, Role.ADMIN)
    building.delete(dataset)
    messages.success(request, "The training set is deleted. Its pictures keep their splits in later ones.")
    return redirect("datasets", dataset.release_id)


def _conflicts(dataset: Dataset, pager: Pager) -> list[tuple[Image, list[dict[str, Any]]]]:
    """Each picture, with the classes that accept it and, where its image is still there, the ids to review it by."""
    found = list(entries.read(dataset, "conflicts", pager.start, pager.stop))
    rows = defaultdict(list)
    for entry in found:
        for label, row in entry.labels.items():
            rows[dataset.parts[label]].append(row)
    # Synsets may know one picture under different keys.
    keys, synsets = {}, {}
    live = Part.objects.filter(pk__in=bulk.among(rows), synset__snapshot__isnull=False).defer("card")
    for part in parts_in_turn(live, ["image_keys"]):
        synsets[part.pk] = part.synset_id
        keys[part.pk] = dict(zip(rows[part.pk], part.arrays.take("image_keys", rows[part.pk]), strict=True))
    ids = Image.ids_by_key(dataset.release.project_id, (key for own in keys.values() for key in own.values()))

    def describe(entry: entries.Entry, label: int) -> dict[str, Any]:
        part = dataset.parts[label]
        links = (
            {"synset": synsets[part], "image": ids.get(keys[part][entry.labels[label]])}
            if part in keys
            else {}
        )
        return {"name": dataset.classes[label], "probability": entry.probabilities[label], **links}

    return [(entry.image, [describe(entry, label) for label in entry.labels]) for entry in found]
