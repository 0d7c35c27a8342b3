"""The votes themselves, a page at a time or as one download."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import PageQuery, page, paged, refuse_unknown, valid
from crowdweb.core.downloads import download
from crowdweb.synsets.models import Synset
from crowdweb.votes import exporting


class StoredVotesQuery(PageQuery):
    cursor = serializers.RegexField(  # type: ignore[assignment]
        r"^[0-9]{1,15}-[0-9]{1,15}$", default="0-0", help_text="From the previous page's `next`."
    )
    format = serializers.ChoiceField(
        ("json", "csv"), default="json", help_text="`json` gives pages, and `csv` everything."
    )
    all = serializers.BooleanField(default=False, help_text="Also the votes that are kept but don't count.")

    def validate(self, attrs: Any) -> Any:
        refuse_unknown(self.fields, self.initial_data)
        return attrs


class StoredVoteSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    synset = serializers.CharField(help_text="Its name, or its key where two have the same name.")
    image = serializers.CharField()
    worker = serializers.CharField()
    label = serializers.CharField(help_text="The choice that it counts as.")  # type: ignore[assignment]
    status = serializers.CharField(help_text="submitted, approved or rejected.")
    time = serializers.DateTimeField(allow_null=True)
    seconds = serializers.FloatField(allow_null=True)
    assignment = serializers.CharField(allow_blank=True)
    picture = serializers.CharField(allow_blank=True, help_text="The address that came with the votes.")
    shown = serializers.CharField(allow_blank=True, help_text="For tags: those on offer, if that is known.")
    left_out = serializers.CharField(
        allow_blank=True, help_text=f"Why it does not count, if so: {', '.join(exporting.REASONS)}."
    )


_ANSWERS: Any = {(200, "application/json"): paged(StoredVoteSerializer), (200, "text/csv"): OpenApiTypes.STR}


class SynsetVotes(APIView):
    @extend_schema(operation_id="synsets_votes_list", parameters=[StoredVotesQuery], responses=_ANSWERS)
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The votes that count, oldest first. The CSV imports again to the same labels, with `tags` if it has any."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
        return _answer(request, [synset.owner], synset.owner.name)


class ProjectVotes(APIView):
    @extend_schema(operation_id="projects_votes_list", parameters=[StoredVotesQuery], responses=_ANSWERS)
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The votes that count, synset by synset. The CSV imports again to the same labels."""
        project = fetch(request, Project.objects.all(), pk, Role.VIEWER)
        return _answer(
            request, project.synsets.only("project", "key", "name", "has_tags", "question"), project.name
        )


def _answer(request: Request, synsets: Iterable[Synset], name: str) -> HttpResponseBase:
    query = valid(StoredVotesQuery, request.query_params)
    if query["format"] == "csv":
        return download(exporting.csv_file(synsets, query["all"]), f"{name} votes", "csv")
    synset, vote = map(int, query["cursor"].split("-"))
    limit = query["limit"]
    found = list(islice(exporting.page(synsets, (synset, vote), limit + 1, query["all"]), limit + 1))
    last_synset, last = found[limit - 1] if len(found) > limit else (None, None)
    return page(request, [row for _, row in found[:limit]], f"{last_synset}-{last['id']}" if last else None)
