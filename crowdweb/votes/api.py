"""The routes of the votes themselves, a page at a time or as one download, and of a synset's choices."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation.readers import ANSWER_SIZE
from crowdweb.accounts.projects.access import fetch_project, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, Id, PageQuery, accepted, page, paged, refuse_unknown, valid
from crowdweb.core.downloads import download
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Synset
from crowdweb.votes import choices, export, ledger, splits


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
        allow_blank=True, help_text=f"Why it does not count, if so: {', '.join(ledger.REASONS)}."
    )


_ANSWERS: Any = {(200, "application/json"): paged(StoredVoteSerializer), (200, "text/csv"): OpenApiTypes.STR}


class SynsetVotes(APIView):
    @extend_schema(operation_id="synsets_votes_list", parameters=[StoredVotesQuery], responses=_ANSWERS)
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The votes that count, oldest first. The CSV imports again to the same labels, with `tags` if it has any."""
        synset = fetch_synset(request, pk)
        return _answer(request, [synset.owner], synset.owner.name)


class ProjectVotes(APIView):
    @extend_schema(operation_id="projects_votes_list", parameters=[StoredVotesQuery], responses=_ANSWERS)
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """The votes that count, synset by synset. The CSV imports again to the same labels."""
        project = fetch_project(request, pk)
        synsets = project.synsets.only("project", "key", "name", "has_tags", "question")
        return _answer(request, synsets, project.name)


def _answer(request: Request, synsets: Iterable[Synset], name: str) -> HttpResponseBase:
    query = valid(StoredVotesQuery, request.query_params)
    if query["format"] == "csv":
        return download(export.csv_file(synsets, query["all"]), f"{name} votes", "csv")
    synset, vote = map(int, query["cursor"].split("-"))
    limit = query["limit"]
    found = list(islice(export.page(synsets, (synset, vote), limit + 1, query["all"]), limit + 1))
    last_synset, last = found[limit - 1] if len(found) > limit else (None, None)
    return page(request, [row for _, row in found[:limit]], f"{last_synset}-{last['id']}" if last else None)


class NewChoiceSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=ANSWER_SIZE)
    definition = serializers.CharField(max_length=choices.DEFINITION_SIZE, required=False, allow_blank=True)


class ChoiceSerializer(serializers.Serializer):
    id = Id(allow_null=True, default=None, help_text="Leave it out to add a choice.")
    name = serializers.CharField(max_length=ANSWER_SIZE)
    definition = serializers.CharField(max_length=choices.DEFINITION_SIZE, required=False, allow_blank=True)
    merged_into = Id(
        allow_null=True, required=False, help_text="The id of the choice that its votes count as."
    )
    ignored = serializers.BooleanField(required=False)
    split = serializers.BooleanField(
        read_only=True, help_text="It is ignored because it was split into others."
    )
    removed = serializers.BooleanField(
        required=False, write_only=True, help_text="Takes back a choice that no vote or label has used."
    )


_LISTED = ("id", "name", "definition", "merged_into", "ignored", "split")


class Choices(APIView):
    @extend_schema(responses=paged(ChoiceSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The choices in order, then those that are merged or ignored. For tags, their synsets."""
        synset = fetch_synset(request, pk)
        if synset.has_tags:
            tags = synset.tags.visible().order_by("pk").values("id", "name", "definition")
            plain = {"merged_into": None, "ignored": False, "split": False}
            return page(request, [{**tag, **plain} for tag in tags], None)
        rows = [{name: one.serializable_value(name) for name in _LISTED} for one in choices.listed(synset)]
        return page(request, rows, None)

    @extend_schema(request=ChoiceSerializer(many=True), responses={202: Accepted})
    def put(self, request: Request, pk: int) -> Response:
        """Rename, define, merge, ignore or add choices, in their new order. What is left out stays as it is."""
        synset = fetch_synset(request, pk, Role.ADMIN)
        edits = valid(
            ChoiceSerializer, request.data, many=True, allow_empty=False, max_length=choices.EDITS_AT_ONCE
        )
        adds_tags = synset.has_tags and not any(edit["id"] for edit in edits)
        job = (creation.extend if adds_tags else choices.edit)(synset, edits, user=user_of(request))
        return accepted(job)


class SplitAccepted(Accepted):
    images = serializers.IntegerField(help_text="Those that had a vote for it.")
    collections = serializers.ListField(child=Id(), help_text="Those that ask again.")


class SplitChoice(APIView):
    @extend_schema(request=NewChoiceSerializer(many=True), responses={202: SplitAccepted})
    def post(self, request: Request, pk: int, choice_id: int) -> Response:
        """Split a choice into these. Its votes are set aside, and collections ask their workers again."""
        synset = fetch_synset(request, pk, Role.ADMIN)
        choice = get_object_or_404(synset.choices, pk=choice_id)
        given = valid(NewChoiceSerializer, request.data, many=True, max_length=choices.EDITS_AT_ONCE)
        parts = [choices.Edit(id=None, name=c["name"], definition=c.get("definition", "")) for c in given]
        done = splits.split(synset, choice.pk, parts, user=user_of(request))
        asking = [collection.pk for collection in done.collections]
        return Response({"job": done.job.pk, "images": done.images, "collections": asking}, status=202)
