from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.accounts.projects.access import fetch_project, user_of
from crowdweb.accounts.projects.api import ProjectDetail
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, PageQuery, accepted, page, paged, valid
from crowdweb.review.overview import states
from crowdweb.runs.refreshing import on_demand
from crowdweb.synsets.api import Confirmation, SynsetSerializer
from crowdweb.synsets.editing import project_deletion


class SynsetStateSerializer(SynsetSerializer):
    state = serializers.ChoiceField(list(states.STATES))
    stale = serializers.BooleanField()
    open_keys = serializers.IntegerField(help_text="Key images that wait for a label.")

    class Meta(SynsetSerializer.Meta):
        fields = [*SynsetSerializer.Meta.fields, "state", "stale", "open_keys"]


class OverviewQuery(PageQuery):
    search = serializers.CharField(required=False, allow_blank=True, max_length=200)
    state = serializers.ChoiceField(list(states.STATES), required=False)
    order = serializers.ChoiceField(list(states.ORDERS), default="gain")


class Overview(APIView):
    @extend_schema(parameters=[OverviewQuery], responses=paged(SynsetStateSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The synsets with their state; by default, first where an expert's minute would change the most."""
        project = fetch_project(request, pk)
        query = valid(OverviewQuery, request.query_params)
        first, limit = query.pop("cursor", 0), query.pop("limit")
        synsets = states.synsets_of(project, **query)
        # Labelling moves synsets, so the cursor names the page's first one. If that has left, none is skipped.
        ids = list(synsets.values_list("pk", flat=True)) if first else []
        start = ids.index(first) if first in ids else 0
        found = list(synsets[start : start + limit + 1])
        results: Any = SynsetStateSerializer(found[:limit], many=True).data
        return page(request, results, found[limit].pk if len(found) > limit else None)


class RunStale(APIView):
    @extend_schema(request=None, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Run every stale synset again. The job ends when all its runs have."""
        project = fetch_project(request, pk, Role.EXPERT)
        return accepted(on_demand.start(project, user_of(request)))


class DeletableProject(ProjectDetail):
    @extend_schema(parameters=[Confirmation], responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the project for good, with its votes, pictures and releases."""
        project = fetch_project(request, pk, Role.ADMIN)
        project_deletion.start(
            project, valid(Confirmation, request.query_params)["confirm"], user=user_of(request)
        )
        return Response(status=204)
