from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.accounts.projects import creating
from crowdweb.accounts.projects.access import fetch_project, projects_of, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import PageQuery, page_of_rows, paged, valid


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name", "description", "created"]
        extra_kwargs = {"description": {"max_length": 10_000}}


class Projects(APIView):
    @extend_schema(operation_id="projects_list", parameters=[PageQuery], responses=paged(ProjectSerializer))
    def get(self, request: Request) -> Response:
        """Your projects."""
        return page_of_rows(request, projects_of(user_of(request)), ProjectSerializer)

    @extend_schema(request=ProjectSerializer, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        """Start a project, with you as its admin."""
        project = creating.create(admin=user_of(request), **valid(ProjectSerializer, request.data))
        return Response(ProjectSerializer(project).data, status=201)


class ProjectDetail(APIView):
    """`review/overview/api.py` adds deleting, and routes to it."""

    @extend_schema(responses=ProjectSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One project."""
        return Response(ProjectSerializer(fetch_project(request, pk)).data)

    @extend_schema(request=ProjectSerializer, responses=ProjectSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change the name or description."""
        project = fetch_project(request, pk, Role.ADMIN)
        Project.objects.filter(pk=pk).update(**valid(ProjectSerializer, request.data, partial=True))
        project.refresh_from_db()
        return Response(ProjectSerializer(project).data)
