"""Final labels, a page at a time or as one download."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from typing import Any

import numpy as np
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import Http404, HttpResponseBase
from django.urls import reverse
from django.utils.cache import get_conditional_response, patch_cache_control
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError, __version__
from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import Id, PageQuery, page, paged, refuse_unknown, valid
from crowdweb.core.downloads import download
from crowdweb.releases import archives, batches, cards, folders, tables
from crowdweb.releases.finding import finished_run, part_of, release_named
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.models import Part, Release
from crowdweb.releases.reading import parts_in_turn, synsets_of, with_pictures
from crowdweb.releases.tag_tables import TagTable
from crowdweb.runs.api import LabelSerializer
from crowdweb.runs.labels import FinalLabels, LabelSet, RunLabels, final_labels
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset


class ExportQuery(PageQuery):
    format = serializers.ChoiceField(
        ("json", "csv", "jsonl", "zip"),
        default="json",
        help_text="`json` gives pages. The others stream everything; `zip` has the pictures in folders.",
    )
    release = serializers.CharField(required=False, max_length=100, help_text="A release's name.")

    def validate(self, attrs: Any) -> Any:
        refuse_unknown(self.fields, self.initial_data)
        # A script with an unset variable must not take today's labels for a release's.
        for name in ("release", "run"):
            if self.initial_data.get(name) == "":
                raise serializers.ValidationError({name: "It is empty. Leave it out for today's labels."})
        return attrs


class SynsetLabelsQuery(ExportQuery):
    run = Id(required=False, help_text="This run's own labels, in place of the final ones.")


class NestedPageQuery(PageQuery):
    """For a list that goes from synset to synset."""

    cursor = serializers.RegexField(  # type: ignore[assignment]
        r"^[0-9]{1,15}-[0-9]{1,15}$", required=False, help_text="From the previous page's `next`."
    )


class ProjectLabelsQuery(NestedPageQuery, ExportQuery):
    pass


class ProjectLabelSerializer(LabelSerializer):
    synset = serializers.CharField(help_text="Its name.")
    synset_key = serializers.CharField(help_text="What exports call it. Unique in the project.")


class Share(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        value = super().to_internal_value(data)
        if not 0 <= value <= 1:  # Also NaN.
            raise serializers.ValidationError("It must be from 0 to 1.")
        return value


class BatchQuery(serializers.Serializer):
    confidence = Share(
        default=batches.CONFIDENCE, min_value=0, max_value=1, help_text="A label less probable needs votes."
    )
    min_votes = serializers.IntegerField(
        default=batches.MIN_VOTES, min_value=1, max_value=1000, help_text="So does an image with fewer."
    )


def _answers(serializer: type[serializers.Serializer]) -> dict[Any, Any]:
    return {
        (200, "application/json"): paged(serializer),
        (200, "text/csv"): OpenApiTypes.STR,
        (200, "application/x-ndjson"): OpenApiTypes.STR,
        (200, "application/zip"): OpenApiTypes.BINARY,
        304: OpenApiResponse(description="Nothing has changed since the ETag in `If-None-Match`."),
    }


class SynsetLabels(APIView):
    @extend_schema(parameters=[SynsetLabelsQuery], responses=_answers(LabelSerializer))
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The final labels in key order: the expert's, else the chosen run's, else the majority's.

        A question of tags has one row for each image, with all its tags as `labels`.
        """
        # A release outlives the synset's votes.
        synsets = Synset.objects.all() if "release" in request.query_params else Synset.objects.visible()
        synset = fetch(request, synsets, pk, Role.VIEWER)
        query = valid(SynsetLabelsQuery, request.query_params)
        if synset.has_tags:
            return _of_tags(request, synset, query)
        label_set = _label_set(synset, query)
        if query["format"] != "json":
            extras, layout = {}, tables.Layout(named=False)
            if isinstance(label_set, FrozenLabels):
                layout = tables.Layout(False, label_set.part.release.vote_flags)
                extras["card.json"] = cards.as_json(
                    label_set.part.release, Part.objects.filter(pk=label_set.part.pk)
                )
            ending = query.get("release") or (f"run-{query['run']}" if "run" in query else "labels")
            name = f"{label_set.name[:60]} {ending}"
            return _download(request, [label_set], query["format"], name, label_set.version, layout, extras)

        def answer() -> Response:
            labels, cursor = label_set.page(query.get("cursor"), query["limit"])
            return page(request, labels.records(), cursor)

        return _unless_unchanged(request, label_set.version, answer)


class ProjectLabels(APIView):
    @extend_schema(parameters=[ProjectLabelsQuery], responses=_answers(ProjectLabelSerializer))
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The final labels of every synset. Follow `next` until it is null."""
        project = fetch(request, Project.objects.all(), pk, Role.VIEWER)
        query = valid(ProjectLabelsQuery, request.query_params)
        release = release_named(project, query["release"]) if "release" in query else None
        if query["format"] == "json":
            return self._page(request, project, release, query)
        if release is None:
            finals = final_labels(synsets_of(project))
            if query["format"] == "zip":
                finals = chain.from_iterable(with_pictures(finals))
            name, layout = f"{project.name[:60]} labels", tables.Layout(named=True)
            return _download(request, finals, query["format"], name, _version(project), layout, {})
        name, layout = f"{release.card['project'][:60]} {release}", tables.Layout(True, release.vote_flags)
        extras = {"card.json": cards.as_json(release, release.parts)}
        frozen = map(FrozenLabels, parts_in_turn(release.parts.defer("card")))
        return _download(request, frozen, query["format"], name, release.jsonl_sha256, layout, extras)

    def _page(
        self, request: Request, project: Project, release: Release | None, query: Any
    ) -> HttpResponseBase:
        first, within = nested_cursor(query)
        pieces, room, cursor = [], query["limit"], None
        for pk, label_set in _label_sets_from(project, release, first, room):
            if not room:
                cursor = f"{pk}-0"
                break
            labels, further = label_set.page(within if pk == first else None, room)
            pieces.append((label_set, labels))
            room -= len(labels.ids)
            if further is not None:
                cursor = f"{pk}-{further}"
                break

        def answer() -> Response:
            return page(request, [row for piece in pieces for row in tables.records(*piece)], cursor)

        version = repr([cursor, *((label_set.version, label_set.name) for label_set, _ in pieces)])
        return _unless_unchanged(request, version, answer)


class SynsetBatch(APIView):
    @extend_schema(parameters=[BatchQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The images that need more votes, the most worth one first, as the input file of a new batch."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
        return _batch(request, Synset.objects.visible().filter(pk=synset.owner.pk), synset.name)


class ProjectBatch(APIView):
    @extend_schema(parameters=[BatchQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The images of all synsets that need more votes, as the input file of a new batch."""
        project = fetch(request, Project.objects.all(), pk, Role.VIEWER)
        return _batch(request, project.synsets.visible().asked(), project.name)


def nested_cursor(query: Any) -> tuple[int, int]:
    """For a `NestedPageQuery`: the id of the row that it is in, and the cursor within that."""
    pk, within = query.get("cursor", "0-0").split("-")
    return int(pk), int(within)


def _label_sets_from(
    project: Project, release: Release | None, first: int, limit: int
) -> Iterator[tuple[int, LabelSet]]:
    """The synsets that have labels, by id from `first` on. About a page's worth are read at a time."""
    rows: QuerySet[Any] = release.parts.defer("card") if release else synsets_of(project)
    sizes = rows.order_by("pk").values_list("pk", "size" if release else "snapshot__image_count")
    while found := list(sizes.filter(pk__gte=first)[: limit + 2]):
        # The first may be nearly used up, and one more shows whether the page is the last.
        enough = 3 + bisect_left(list(accumulate(size for _, size in found[1:])), limit)
        last = found[:enough][-1][0]
        some, first = rows.filter(pk__range=(first, last)), last + 1
        if release:
            yield from ((part.pk, FrozenLabels(part)) for part in parts_in_turn(some))
        else:
            yield from (
                (label_set.synset.pk, label_set) for label_set in final_labels(some) if label_set.size
            )


def _batch(request: Request, synsets: QuerySet[Synset], name: str) -> HttpResponseBase:
    batch = batches.Batch(synsets, **valid(BatchQuery, request.query_params))
    rows = batch.as_csv(lambda pk: request.build_absolute_uri(reverse("api:picture", args=[pk])))
    return download(rows, f"{name[:60]} needs votes", "csv")


def _of_tags(request: Request, question: Synset, query: Any) -> HttpResponseBase:
    if "run" in query or query["format"] == "zip":
        raise InputError(
            "Tags come as json, csv or jsonl, from the final labels. For pictures, make a training set."
        )
    if "release" in query:
        found = TagTable.released(question, release := release_named(question.project, query["release"]))
        if not found.tags:
            raise Http404(f"The release {release} does not have this synset.")
    else:
        found = TagTable.today(question)

    def answer() -> HttpResponseBase:
        if query["format"] != "json":
            lines = found.as_csv() if query["format"] == "csv" else found.as_jsonl()
            return download(lines, f"{question.name[:60]} {query.get('release', 'labels')}", query["format"])
        start = query.get("cursor", 0)
        stop = min(start + query["limit"], found.size)
        return page(request, found.records(np.arange(start, stop)), stop if stop < found.size else None)

    return _unless_unchanged(request, found.version, answer)


def _label_set(synset: Synset, query: Any) -> LabelSet:
    if "release" in query:
        if "run" in query:
            raise InputError("Ask for a run or for a release, not for both.")
        return FrozenLabels(part_of(release_named(synset.project, query["release"]), synset))
    if "run" in query:
        return RunLabels(finished_run(synset, query["run"]))
    return FinalLabels(synset)


def _version(project: Project) -> str:
    """Changes whenever a final label of the project does."""
    final_run = Subquery(Run.objects.filter(synset=OuterRef("pk")).final_first().values("pk")[:1])
    synsets = Synset.objects.visible().filter(project=project).annotate(run=final_run).order_by("pk")
    return repr(list(synsets.values_list("pk", "name", "snapshot__digest", "revision", "run")))


def _download(
    request: Request,
    label_sets: Iterable[LabelSet],
    extension: str,
    name: str,
    version: str,
    layout: tables.Layout,
    extras: dict[str, Any],
) -> HttpResponseBase:
    if extension == "zip":  # It has no ETag: pictures come and go without changing the labels' version.
        return download(archives.as_zip(folders.files(label_sets, layout, extras)), name, extension)
    write = tables.as_csv if extension == "csv" else tables.as_jsonl
    return _unless_unchanged(request, version, lambda: download(write(label_sets, layout), name, extension))


def _unless_unchanged(request: Request, version: str, answer: Callable[[], Any]) -> HttpResponseBase:
    variant = sorted(request.query_params.items())
    etag = '"' + hashlib.sha256(ascii((__version__, version, variant)).encode()).hexdigest()[:32] + '"'
    response = get_conditional_response(request._request, etag=etag) or answer()
    response["ETag"] = etag
    patch_cache_control(response, private=True, no_cache=True)
    return response
