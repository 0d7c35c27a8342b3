import csv
import io
import json
from itertools import chain
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.readers import ANSWER_SIZE, Mapping
from aggregation.votes import Status
from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import (
    Accepted,
    PageQuery,
    accepted,
    page_of_rows,
    paged,
    valid,
    valid_upload,
)
from crowdweb.core.downloads import escape_row
from crowdweb.imports import feed, preview, report, saved_mappings, undo_job, uploads
from crowdweb.imports.models import Import, Kind, State
from crowdweb.votes.api import ProjectVotes

_VOTES_AT_ONCE = 20_000


def _optional_text(max_length: int = ANSWER_SIZE, **options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, max_length=max_length, **options)


class ImportSerializer(serializers.ModelSerializer):
    status = serializers.CharField(help_text="draft, queued, running, failed, done or undone.")
    error = serializers.SerializerMethodField(help_text="Why it failed.")
    created_by: Any = serializers.StringRelatedField(allow_null=True)
    mapping = serializers.SerializerMethodField(help_text="Of its first file.")
    report = serializers.DictField(help_text="What was read, what was new, and what was skipped.")

    class Meta:
        model = Import
        fields = [
            *("id", "project", "name", "kind", "status", "error", "job"),
            *("mapping", "report", "created_by", "created"),
        ]

    def get_mapping(self, source: Import) -> dict[str, Any]:
        return next((upload.mapping for upload in source.uploads.all()), {})

    def get_error(self, source: Import) -> str | None:
        return (source.job.error or None) if source.job else None


class UploadSerializer(serializers.Serializer):
    file = serializers.FileField(
        allow_empty_file=True,
        help_text="Votes in any format, a picture, or a ZIP of either or both; with the kind `dataset`, a ZIP of "
        "class folders, a table beside pictures, COCO or YOLO. Repeat it for several files.",
    )
    synset = _optional_text(allow_blank=True, help_text="One name for all its votes.")
    mapping = serializers.CharField(
        required=False,
        allow_blank=True,
        help_text="A JSON object. Its `on_merge`, `on_clash` and `on_remembered` answer what a page would ask.",
    )
    kind = serializers.ChoiceField(Kind.choices, default=Kind.VOTES)


class Started(Accepted):
    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {"import": serializers.IntegerField()}


def _upload(request: Request, project: Project) -> tuple[Import, bool]:
    """The request's file as a draft, and whether a remembered mapping may apply."""
    given = valid_upload(request, UploadSerializer)
    try:
        parsed = json.loads(given.get("mapping") or "{}")
    except ValueError as error:
        raise InputError(f"The mapping is not valid JSON: {error}.") from None
    mapping = Mapping.from_dict(parsed).to_dict()
    only_guards = bool(mapping) and "synset" not in mapping and not saved_mappings.how(mapping)
    if given.get("synset") and mapping.setdefault("synset", given["synset"]) != given["synset"]:
        raise InputError("The field synset and the mapping's synset differ. Give one of them.")
    files = request.FILES.getlist("file")
    draft = uploads.receive(project, files, mapping, user=user_of(request), kind=given["kind"])
    return draft, only_guards or not given.get("mapping")


def _started(source: Import) -> Response:
    return Response({"job": source.job_id, "import": source.pk}, status=202)


class Imports(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(operation_id="imports_list", parameters=[PageQuery], responses=paged(ImportSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """Who loaded what, the latest first."""
        project = fetch_project(request, pk)
        sources = project.imports.exclude(state=State.DRAFT).select_related("job", "created_by")
        sources = sources.prefetch_related("uploads")
        return page_of_rows(request, sources.defer("changes"), ImportSerializer, newest_first=True)

    @extend_schema(request=UploadSerializer, responses={202: Started})
    def post(self, request: Request, pk: int) -> Response:
        """Import a file. One that is bad or ambiguous fails the job, with the cause or the candidates."""
        source, reuse_mapping = _upload(request, fetch_project(request, pk, Role.ADMIN))
        with uploads.all_or_nothing(source):
            uploads.queue(source, user=user_of(request), reuse_mapping=reuse_mapping)
        return _started(source)


class Preview(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=UploadSerializer, responses={200: OpenApiTypes.OBJECT})
    def post(self, request: Request, pk: int) -> Response:
        """What an import would read from the start of a file, or its `question` or `refusal`. Nothing is kept."""
        draft, reuse_mapping = _upload(request, fetch_project(request, pk, Role.ADMIN))
        try:
            preview.refresh(draft, first=reuse_mapping)
        finally:
            uploads.discard(draft)
        return Response(draft.report)


class ImportDetail(APIView):
    @extend_schema(responses=ImportSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """An import, with its report of what was read."""
        sources = Import.objects.exclude(state=State.DRAFT)
        return Response(ImportSerializer(fetch(request, sources, pk, Role.VIEWER)).data)


class Skipped(APIView):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The rows and pictures that an import could not use, and why."""
        return report.download_skipped(fetch(request, Import.objects.all(), pk, Role.VIEWER))


class Undo(APIView):
    @extend_schema(request=None, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Take an import back whole. What other imports held too stays."""
        job = undo_job.start(fetch(request, Import.objects.all(), pk, Role.ADMIN), user=user_of(request))
        return accepted(job)


class NewVoteSerializer(serializers.Serializer):
    image = serializers.CharField(max_length=100_000)
    worker = serializers.CharField(max_length=ANSWER_SIZE)
    label = serializers.CharField(max_length=ANSWER_SIZE)  # type: ignore[assignment]
    synset = _optional_text(allow_null=True, help_text="By default, the query's.")
    time = serializers.DateTimeField(required=False, allow_null=True)
    assignment = _optional_text(allow_null=True)
    status = serializers.ChoiceField([one.name.lower() for one in Status], required=False, allow_null=True)
    seconds = serializers.FloatField(required=False, allow_null=True, min_value=0)
    picture = _optional_text(10_000, allow_null=True, help_text="Its http(s) address.")


class VotesQuery(serializers.Serializer):
    synset = _optional_text(help_text="For votes that name none.")
    on_clash = serializers.ChoiceField(
        ["share", "apart", "refuse"],
        required=False,
        help_text="For a new synset whose keys have pictures in another: whether they are the same images.",
    )
    images_of = _optional_text(help_text="For a new synset: the one whose images it is about.")


class Votes(ProjectVotes):
    @extend_schema(parameters=[VotesQuery], request=NewVoteSerializer(many=True), responses={202: Started})
    def post(self, request: Request, pk: int) -> Response:
        """Add up to 20,000 votes, as one import. Sending them again adds nothing.

        For a question of tags, a `label` is such as `cat|dog` or `none`. Send those apart from other votes.
        """
        project = fetch_project(request, pk, Role.ADMIN)
        query = valid(VotesQuery, request.query_params)
        votes = valid(
            NewVoteSerializer, request.data, many=True, allow_empty=False, max_length=_VOTES_AT_ONCE
        )
        for number, vote in enumerate(votes, start=1):
            vote["synset"] = vote.get("synset") or query.get("synset")
            if not vote["synset"]:
                raise InputError(f"Item {number} names no synset. Give it one, or add ?synset=NAME.")
        columns = [name for name in NewVoteSerializer().get_fields() if any(name in vote for vote in votes)]
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(dict(zip(vote, escape_row(vote.values()), strict=True)) for vote in votes)
        mapping = {"synset_column" if name == "synset" else name: name for name in columns}
        mapping |= {"format": "table", "encoding": "utf-8"}
        mapping |= {name: query.get(name) for name in ("on_clash", "images_of")}
        questions = project.synsets.visible().filter(has_tags=True).values_list("key", "name")
        tags = {"tags": True} if {vote["synset"] for vote in votes} <= set(chain(*questions)) else {}
        return _started(feed.add(project, text.getvalue().encode(), mapping | tags, user=user_of(request)))
