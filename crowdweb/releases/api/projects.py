"""A project's own route. It is here because deleting needs every app that holds a project's rows."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from crowdweb.projects.access import fetch, user_of
from crowdweb.projects.api import ProjectDetail
from crowdweb.projects.models import Project, Role
from crowdweb.releases import deleting
from crowdweb.web.api import valid


class Confirmation(serializers.Serializer):
    confirm = serializers.CharField(help_text="The project's name.")


class DeletableProject(ProjectDetail):
    @extend_schema(parameters=[Confirmation], responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete the project for good, with its votes, pictures and releases."""
        project = fetch(request, Project.objects.all(), pk, Role.ADMIN)
        deleting.start(project, valid(Confirmation, request.query_params)["confirm"], user=user_of(request))
        return Response(status=204)
