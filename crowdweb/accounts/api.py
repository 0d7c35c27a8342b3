from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.db import transaction
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.exceptions import Throttled
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.accounts import links, passwords, throttle, tokens, users
from crowdweb.accounts.models import Token, User, digest
from crowdweb.accounts.projects.access import user_of
from crowdweb.core.api import PageQuery, page_of_rows, paged, valid


class Password(serializers.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=1000, trim_whitespace=False, **kwargs)


class UserSerializer(serializers.ModelSerializer):
    username = serializers.CharField(read_only=True)
    superuser = serializers.BooleanField(source="is_superuser")
    active = serializers.BooleanField(source="is_active")

    class Meta:
        model = User
        fields = ["id", "username", "superuser", "active", "last_login"]
        read_only_fields = ["last_login"]


class NewUser(serializers.Serializer):
    username = serializers.CharField(max_length=150)
    superuser = serializers.BooleanField(default=False)


class LinkSerializer(serializers.Serializer):
    link = serializers.CharField(help_text="Shown only now. It works once.")
    secret = serializers.CharField(help_text="The link's last part, for the API.")
    expires = serializers.DateTimeField()


class AddedUserSerializer(UserSerializer, LinkSerializer):
    class Meta(UserSerializer.Meta):
        fields = [*UserSerializer.Meta.fields, "link", "secret", "expires"]


class TokenSerializer(serializers.ModelSerializer):
    class Meta:
        model = Token
        fields = ["id", "name", "created"]


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown only now.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


class PasswordChange(serializers.Serializer):
    old = Password()
    password = Password()


class PasswordReset(serializers.Serializer):
    secret = serializers.CharField(max_length=100)
    password = Password()


def with_secret(data: dict[str, Any]) -> Response:
    return Response(data, status=201, headers={"Cache-Control": "no-store"})


class Account(APIView):
    @extend_schema(responses=UserSerializer)
    def get(self, request: Request) -> Response:
        """Whose token this is."""
        return Response(UserSerializer(user_of(request)).data)


class ChangePassword(APIView):
    @extend_schema(
        request=PasswordChange,
        responses={204: None, 429: OpenApiResponse(description="Too many wrong passwords.")},
    )
    def post(self, request: Request) -> Response:
        """Change your password. Browsers are signed out; tokens keep working."""
        user, given = user_of(request), valid(PasswordChange, request.data)
        try:
            passwords.change(request, user, given["old"], given["password"])
        except throttle.TooMany as refusal:
            raise Throttled(refusal.seconds, "Too many wrong passwords.") from None
        if request.auth is None:
            auth.update_session_auth_hash(request, user)
        return Response(status=204)


class Tokens(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(TokenSerializer))
    def get(self, request: Request) -> Response:
        """Your tokens, without their secrets."""
        return page_of_rows(request, user_of(request).tokens.all(), TokenSerializer)

    @extend_schema(request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        """Make a token."""
        secret = tokens.create(user_of(request), valid(TokenSerializer, request.data)["name"])
        return with_secret(
            {**TokenSerializer(Token.objects.get(digest=digest(secret))).data, "token": secret}
        )


class TokenDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Revoke one of your tokens."""
        get_object_or_404(user_of(request).tokens, pk=pk).delete()
        return Response(status=204)


class Users(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(UserSerializer))
    def get(self, request: Request) -> Response:
        """All accounts. For superusers."""
        users.superuser_of(request)
        return page_of_rows(request, User.objects.all(), UserSerializer)

    @extend_schema(request=NewUser, responses={201: AddedUserSerializer})
    def post(self, request: Request) -> Response:
        """Add an account, with a link by which its owner sets a password. For superusers."""
        users.superuser_of(request)
        given = valid(NewUser, request.data)
        with transaction.atomic():
            user = users.create(given["username"], None, given["superuser"])
            return with_secret({**UserSerializer(user).data, **_link(request, user)})


class UserDetail(APIView):
    @extend_schema(request=UserSerializer, responses=UserSerializer)
    def patch(self, request: Request, pk: int) -> Response:
        """Deactivate or restore an account, or change whether it is a superuser. For superusers."""
        by, user = users.superuser_of(request), get_object_or_404(User, pk=pk)
        given = valid(UserSerializer, request.data, partial=True)
        users.change(user, by, active=given.get("is_active"), superuser=given.get("is_superuser"))
        return Response(UserSerializer(user).data)


class StartReset(APIView):
    @extend_schema(request=None, responses={201: LinkSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Make a link that sets this account's password. For superusers."""
        users.superuser_of(request)
        return with_secret(_link(request, get_object_or_404(User, pk=pk)))


class FinishReset(APIView):
    permission_classes = [AllowAny]

    @extend_schema(request=PasswordReset, responses={204: None})
    def post(self, request: Request) -> Response:
        """Set a password with a link's secret. It needs no token."""
        passwords.finish_reset(**valid(PasswordReset, request.data))
        return Response(status=204)


def _link(request: Request, user: User) -> dict[str, Any]:
    secret = passwords.start_reset(user)
    return {
        "link": links.absolute(request, "reset-password", secret),
        "secret": secret,
        "expires": timezone.now() + timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT),
    }
