"""Routes for members and invitations."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts import links
from crowdweb.accounts.api import LinkSerializer, Password, with_secret
from crowdweb.accounts.models import User
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.access import fetch, fetch_project, fetch_to_remove, user_of
from crowdweb.accounts.projects.models import Invitation, Member, Project, Role
from crowdweb.core.api import PageQuery, page_of_rows, paged, valid


class RoleName(serializers.ChoiceField):
    """Annotators have routes of their own."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__([role.label for role in Role if role != Role.ANNOTATOR], **kwargs)

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return str(Role(value).label)


class MemberSerializer(serializers.ModelSerializer):
    username = serializers.CharField(source="user.username", read_only=True)
    active = serializers.BooleanField(source="user.is_active", read_only=True)
    role = RoleName()

    class Meta:
        model = Member
        fields = ["id", "project", "username", "role", "active"]
        read_only_fields = ["project"]


class InvitationSerializer(serializers.ModelSerializer):
    role = RoleName()
    created_by = serializers.CharField(source="created_by.username")

    class Meta:
        model = Invitation
        fields = ["id", "project", "role", "note", "created_by", "expires"]


class InvitationLinkSerializer(InvitationSerializer, LinkSerializer):
    class Meta(InvitationSerializer.Meta):
        fields = [*InvitationSerializer.Meta.fields, "link", "secret"]


class NewRole(serializers.Serializer):
    role = RoleName()


class InvitationTerms(serializers.Serializer):
    note = serializers.CharField(max_length=100, allow_blank=True, default="", help_text="Who it is for.")
    days = serializers.IntegerField(min_value=1, max_value=members.MAX_DAYS, default=members.DAYS)


class NewInvitation(NewRole, InvitationTerms):
    pass


class Acceptance(serializers.Serializer):
    secret = serializers.CharField(max_length=100)
    username = serializers.CharField(max_length=150, required=False, help_text="For a new account.")
    password = Password(required=False, help_text="For a new account.")


class Members(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(MemberSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The project's members, other than annotators. People join by invitation."""
        project = fetch_project(request, pk)
        rows = project.members.exclude(role=Role.ANNOTATOR).select_related("user")
        return page_of_rows(request, rows, MemberSerializer)


class MemberDetail(APIView):
    @extend_schema(request=NewRole, responses=MemberSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Change a member's role. The last admin stays one, and nobody raises their own."""
        member = fetch(request, Member.objects.all(), pk, Role.ADMIN)
        members.set_role(member, valid(NewRole, request.data)["role"], user_of(request))
        return Response(MemberSerializer(member).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Remove a member, or leave. Their labels stay."""
        members.set_role(fetch_to_remove(request, pk), None, user_of(request))
        return Response(status=204)


class Invitations(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(InvitationSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The invitations that can still be used, without their links."""
        project = fetch_project(request, pk, Role.ADMIN)
        rows = members.open_invitations().filter(project=project).exclude(role=Role.ANNOTATOR)
        return page_of_rows(request, rows, InvitationSerializer)

    @extend_schema(request=NewInvitation, responses={201: InvitationLinkSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Make a link with which one person joins, with a new account or their own."""
        project = fetch_project(request, pk, Role.ADMIN)
        return invite(request, project, InvitationSerializer, **valid(NewInvitation, request.data))


class InvitationDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Revoke an invitation."""
        fetch(request, Invitation.objects.all(), pk, Role.ADMIN).delete()
        return Response(status=204)


class Accept(APIView):
    permission_classes = [AllowAny]

    @extend_schema(request=Acceptance, responses={201: MemberSerializer})
    def post(self, request: Request) -> Response:
        """Use an invitation: with a username and password for a new account, or else as the token's owner."""
        return Response(MemberSerializer(accept(request, as_annotator=False)).data, status=201)


def invite(request: Request, project: Project, shown: type[serializers.Serializer], **terms: Any) -> Response:
    invitation, secret = members.invite(project, by=user_of(request), **terms)
    link = links.absolute(request, "invitation", secret)
    return with_secret({**shown(invitation).data, "link": link, "secret": secret})


def accept(request: Request, as_annotator: bool) -> Member:
    given = valid(Acceptance, request.data)
    invitation = members.find(given["secret"])
    if invitation and (invitation.role == Role.ANNOTATOR) != as_annotator:
        route = "invitations/accept/" if as_annotator else "annotators/accept/"
        raise InputError(
            f"This invitation is for the {invitation.get_role_display()} role. Send it to {route}."
        )
    if "username" in given and "password" in given:
        return members.accept_as_new(**given)
    if len(given) == 1 and isinstance(request.user, User):
        return members.accept(given["secret"], request.user)
    raise InputError("Send both a username and a password for a new account, or neither and a token.")
