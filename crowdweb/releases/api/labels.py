"""Final labels, a page at a time or as one download."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, chain
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.urls import reverse
from django.utils.cache import get_conditional_response, patch_cache_control
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from aggregation import InputError, __version__
from crowdweb.accounts.projects.access import fetch, fetch_project
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import Id, PageQuery, page, paged, refuse_unknown, valid
from crowdweb.core.downloads import download
from crowdweb.releases import archives, batches, cards, folders, label_sets
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.label_sets import parts_in_turn, release_named, synsets_of
from crowdweb.releases.models import Release
from crowdweb.releases.tables import LabelTable, TagTable
from crowdweb.runs.api import LabelSerializer
from crowdweb.runs.label_sets import LabelSet
from crowdweb.runs.labels import FinalLabels, RunLabels, final_labels
from crowdweb.runs.models import of_final_run
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.models import Synset

T = TypeVar("T")
#: Some records, and the cursor of those that follow.
Page = tuple[list[dict[str, Any]], Any]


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
        if synset.has_tags and ("run" in query or query["format"] == "zip"):
            raise InputError(
                "Tags come as json, csv or jsonl, from the final labels. For pictures, make a training set."
            )
        if "run" in query and "release" in query:
            raise InputError("Ask for a run or for a release, not for both.")
        release = release_named(synset.project, query["release"]) if "release" in query else None
        found = _label_sets(synset, release, query.get("run"))
        ending = query.get("release") or (f"run-{query['run']}" if "run" in query else "labels")
        name = f"{(synset if synset.has_tags else found[0]).name[:60]} {ending}"
        table = TagTable(found) if synset.has_tags else LabelTable(found, named=False, release=release)
        version = repr([(label_set.name, label_set.version) for label_set in found])
        if query["format"] != "json":
            card = cards.as_json(release, release.parts.filter(key=synset.key)) if release else None
            return _download(request, table, query["format"], name, version, card)
        start, limit = query.get("cursor", 0), query["limit"]
        return _unless_unchanged(request, version, lambda: page(request, *table.page(start, limit)))


class ProjectLabels(APIView):
    @extend_schema(parameters=[ProjectLabelsQuery], responses=_answers(ProjectLabelSerializer))
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The final labels of every synset. Follow `next` until it is null."""
        project = fetch_project(request, pk)
        query = valid(ProjectLabelsQuery, request.query_params)
        release = release_named(project, query["release"]) if "release" in query else None
        if query["format"] == "json":
            return _project_page(request, project, release, query)
        if release:
            table = LabelTable(map(FrozenLabels, parts_in_turn(release.parts.all())), True, release)
            card = cards.as_json(release, release.parts.all())
            return _download(request, table, query["format"], release.file_name, release.jsonl_sha256, card)
        finals = final_labels(synsets_of(project))
        if query["format"] == "zip":
            finals = chain.from_iterable(label_sets.with_pictures(finals))
        name = f"{project.name[:60]} labels"
        return _download(request, LabelTable(finals, named=True), query["format"], name, _version(project))


class SynsetBatch(APIView):
    @extend_schema(parameters=[BatchQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The images that need more votes, the most worth one first, as the input file of a new batch."""
        synset = fetch_synset(request, pk)
        return _batch(request, Synset.objects.visible().filter(pk=synset.owner.pk), synset.name)


class ProjectBatch(APIView):
    @extend_schema(parameters=[BatchQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The images of all synsets that need more votes, as the input file of a new batch."""
        project = fetch_project(request, pk)
        return _batch(request, project.synsets.visible().asked(), project.name)


def nested_page(
    query: Any, lists_from: Callable[[int], Iterable[tuple[int, T]]], page_of: Callable[[T, int, int], Page]
) -> Page:
    """For a `NestedPageQuery`. `lists_from` gives lists with their ids, and `page_of` takes a cursor and a limit."""
    first, within = map(int, query.get("cursor", "0-0").split("-"))
    results: list[dict[str, Any]] = []
    for pk, found in lists_from(first):
        if len(results) == query["limit"]:
            return results, f"{pk}-0"
        records, further = page_of(found, within if pk == first else 0, query["limit"] - len(results))
        results += records
        if further is not None:
            return results, f"{pk}-{further}"
    return results, None


def _project_page(
    request: Request, project: Project, release: Release | None, query: Any
) -> HttpResponseBase:
    versions = []

    def page_of(label_set: LabelSet, cursor: int, limit: int) -> Page:
        versions.append((label_set.name, label_set.version))
        return LabelTable([label_set], named=True).page(cursor, limit)

    results, cursor = nested_page(query, partial(_label_sets_from, project, release, query["limit"]), page_of)
    return _unless_unchanged(request, repr([cursor, versions]), lambda: page(request, results, cursor))


def _label_sets_from(
    project: Project, release: Release | None, limit: int, first: int
) -> Iterator[tuple[int, LabelSet]]:
    """The synsets that have labels, by id from `first` on. About a page's worth are read at a time."""
    rows: QuerySet[Any] = release.parts.all() if release else synsets_of(project)
    sizes = rows.order_by("pk").values_list("pk", "size" if release else "snapshot__image_count")
    while found := list(sizes.filter(pk__gte=first)[: limit + 2]):
        # The first may be nearly used up, and one more shows whether the page is the last.
        enough = 3 + bisect_left(list(accumulate(size for _, size in found[1:])), limit)
        last = found[:enough][-1][0]
        some, first = rows.filter(pk__range=(first, last)), last + 1
        if release:
            yield from ((part.pk, FrozenLabels(part)) for part in parts_in_turn(some))
        else:
            yield from ((final.synset.pk, final) for final in final_labels(some) if final.size)


def _batch(request: Request, synsets: QuerySet[Synset], name: str) -> HttpResponseBase:
    batch = batches.Batch(synsets, **valid(BatchQuery, request.query_params))
    rows = batch.as_csv(lambda pk: request.build_absolute_uri(reverse("api:picture", args=[pk])))
    return download(rows, f"{name[:60]} needs votes", "csv")


def _label_sets(synset: Synset, release: Release | None, run: int | None) -> list[LabelSet]:
    """One, or for a question one for each tag."""
    if release:
        return [FrozenLabels(part) for part in label_sets.parts_in(release, synset)]
    if run:
        return [RunLabels(label_sets.finished_run(synset, run))]
    return list(final_labels(synset.tags.visible())) if synset.has_tags else [FinalLabels(synset)]


def _version(project: Project) -> str:
    """Changes whenever a final label of the project does."""
    synsets = Synset.objects.visible().filter(project=project).annotate(run=of_final_run("pk")).order_by("pk")
    return repr(list(synsets.values_list("pk", "name", "snapshot__digest", "revision", "run")))


def _download(
    request: Request, table: Any, kind: str, name: str, version: str, card: Iterable[bytes] | None = None
) -> HttpResponseBase:
    if kind == "zip":  # It has no ETag: pictures come and go without changing the labels' version.
        return download(archives.as_zip(folders.one_split(table, card)), name, kind)
    write = table.as_csv if kind == "csv" else table.as_jsonl
    return _unless_unchanged(request, version, lambda: download(write(), name, kind))


def _unless_unchanged(request: Request, version: str, answer: Callable[[], Any]) -> HttpResponseBase:
    variant = sorted(request.query_params.items())
    etag = '"' + hashlib.sha256(ascii((__version__, version, variant)).encode()).hexdigest()[:32] + '"'
    response = get_conditional_response(request._request, etag=etag) or answer()
    response["ETag"] = etag
    patch_cache_control(response, private=True, no_cache=True)
    return response
