"""Routes for annotators. `members/ID/` removes one or gives them another role, and `invitations/ID/` revokes."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.accounts.api import LinkSerializer
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.access import fetch_project
from crowdweb.accounts.projects.members_api import Acceptance, InvitationTerms, accept, invite
from crowdweb.accounts.projects.models import Invitation, Member, Role
from crowdweb.core.api import PageQuery, page_of_rows, paged, valid


class AnnotatorSerializer(serializers.ModelSerializer):
    username = serializers.CharField(source="user.username")
    active = serializers.BooleanField(source="user.is_active")

    class Meta:
        model = Member
        fields = ["id", "project", "username", "active"]


class AnnotatorInvitationSerializer(serializers.ModelSerializer):
    created_by = serializers.CharField(source="created_by.username")

    class Meta:
        model = Invitation
        fields = ["id", "project", "note", "created_by", "expires"]


class AnnotatorLinkSerializer(AnnotatorInvitationSerializer, LinkSerializer):
    class Meta(AnnotatorInvitationSerializer.Meta):
        fields = [*AnnotatorInvitationSerializer.Meta.fields, "link", "secret"]


class Annotators(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(AnnotatorSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The members who can vote in the project's collections, and see nothing else."""
        project = fetch_project(request, pk)
        rows = project.members.filter(role=Role.ANNOTATOR).select_related("user")
        return page_of_rows(request, rows, AnnotatorSerializer)


class AnnotatorInvitations(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(AnnotatorInvitationSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The annotators' invitations that can still be used, without their links."""
        project = fetch_project(request, pk, Role.ADMIN)
        rows = members.open_invitations().filter(project=project, role=Role.ANNOTATOR)
        return page_of_rows(request, rows, AnnotatorInvitationSerializer)

    @extend_schema(request=InvitationTerms, responses={201: AnnotatorLinkSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Make a link with which one person joins as an annotator."""
        project = fetch_project(request, pk, Role.ADMIN)
        terms = valid(InvitationTerms, request.data)
        return invite(request, project, AnnotatorInvitationSerializer, role=Role.ANNOTATOR, **terms)


class AcceptAsAnnotator(APIView):
    permission_classes = [AllowAny]

    @extend_schema(request=Acceptance, responses={201: AnnotatorSerializer})
    def post(self, request: Request) -> Response:
        """Use an annotator's invitation, as `invitations/accept/` does any other."""
        return Response(AnnotatorSerializer(accept(request, as_annotator=True)).data, status=201)
