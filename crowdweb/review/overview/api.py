from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.readers.contract import ANSWER_SIZE, quoted
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.api import ProjectDetail
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import Accepted, PageQuery, page, paged, valid
from crowdweb.review.overview import listing
from crowdweb.runs.refreshing import on_demand
from crowdweb.synsets.api import SynsetDetail, SynsetSerializer
from crowdweb.synsets.editing import creation, deletion, project_deletion
from crowdweb.synsets.models import Synset
from crowdweb.votes.choices import DEFINITION_SIZE, EDITS_AT_ONCE, Edit


class SynsetStateSerializer(SynsetSerializer):
    state = serializers.ChoiceField(list(listing.STATES))
    stale = serializers.BooleanField()
    open_keys = serializers.IntegerField(help_text="Key images that wait for a label.")

    class Meta(SynsetSerializer.Meta):
        fields = [*SynsetSerializer.Meta.fields, "state", "stale", "open_keys"]


class OverviewQuery(PageQuery):
    search = serializers.CharField(required=False, allow_blank=True, max_length=200)
    state = serializers.ChoiceField(list(listing.STATES), required=False)
    order = serializers.ChoiceField(list(listing.ORDERS), default="gain")


class Overview(APIView):
    @extend_schema(parameters=[OverviewQuery], responses=paged(SynsetStateSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The synsets with their state; by default, first where an expert's minute would change the most."""
        project = fetch(request, Project.objects.all(), pk, Role.VIEWER)
        query = valid(OverviewQuery, request.query_params)
        start, limit = query.pop("cursor", 0), query.pop("limit")
        found = list(listing.synsets_of(project, **query)[start : start + limit + 1])
        results: Any = SynsetStateSerializer(found[:limit], many=True).data
        return page(request, results, start + limit if len(found) > limit else None)


class RunStale(APIView):
    @extend_schema(request=None, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Run every stale synset again. The job ends when all its runs have."""
        project = fetch(request, Project.objects.all(), pk, Role.EXPERT)
        return Response({"job": on_demand.start(project, user_of(request)).pk}, status=202)


class Confirmation(serializers.Serializer):
    confirm = serializers.CharField(help_text="Its name.")


class DeletableProject(ProjectDetail):
    @extend_schema(parameters=[Confirmation], responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the project for good, with its votes, pictures and releases."""
        project = fetch(request, Project.objects.all(), pk, Role.ADMIN)
        project_deletion.start(
            project, valid(Confirmation, request.query_params)["confirm"], user=user_of(request)
        )
        return Response(status=204)


class NewSynsetSerializer(serializers.Serializer):
    name = serializers.CharField(
        max_length=creation.NAME_SIZE, help_text="Votes that give this name go to it."
    )
    choices = serializers.ListField(
        child=serializers.CharField(max_length=ANSWER_SIZE),
        min_length=2,
        max_length=EDITS_AT_ONCE,
        required=False,
        help_text="In order. A tie goes to the first.",
    )
    tags = serializers.ListField(
        child=serializers.CharField(max_length=ANSWER_SIZE),
        min_length=2,
        max_length=EDITS_AT_ONCE,
        required=False,
        help_text="In place of `choices`, where an image can have any number of them. Each is a yes/no synset.",
    )
    definition = serializers.CharField(max_length=creation.DEFINITION_SIZE, allow_blank=True, default="")
    choice_definitions = serializers.DictField(
        child=serializers.CharField(max_length=DEFINITION_SIZE, allow_blank=True),
        required=False,
        help_text="By the choice's or the tag's name.",
    )

    def validate(self, attrs: Any) -> Any:
        if ("choices" in attrs) == ("tags" in attrs):
            raise serializers.ValidationError({"choices": "Give either choices or tags."})
        return attrs


class NewSynset(APIView):
    @extend_schema(request=NewSynsetSerializer, responses={201: SynsetSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Make a synset with no votes and no images yet."""
        project = fetch(request, Project.objects.all(), pk, Role.ADMIN)
        given = valid(NewSynsetSerializer, request.data)
        definitions, names = given.get("choice_definitions", {}), given.get("tags") or given["choices"]
        if unknown := definitions.keys() - set(names):
            raise InputError(f"choice_definitions: {quoted(min(unknown))} is not one of the choices.")
        offered = [Edit(id=None, name=name, definition=definitions.get(name, "")) for name in names]
        synset = creation.create(
            project,
            given["name"],
            given["definition"],
            offered,
            user=user_of(request),
            has_tags="tags" in given,
        )
        return Response(SynsetSerializer(synset).data, status=201)


class DeletableSynset(SynsetDetail):
    @extend_schema(parameters=[Confirmation], responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the synset for good, with its votes, own pictures, labels, runs and audits. Releases keep theirs."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
        job = deletion.start_synset(
            synset, valid(Confirmation, request.query_params)["confirm"], user=user_of(request)
        )
        return Response({"job": job.pk}, status=202)
