"""API tokens: making one, and knowing it in `Authorization: Bearer TOKEN`."""

import secrets

from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from crowdweb.accounts.models import Token, User, digest

PREFIX = "cw_"


def create(user: User, name: str, secret: str = "") -> str:
    """A new token's secret, which can't be read again."""
    secret = secret or PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(user=user, name=name, digest=digest(secret))
    return secret


class BearerToken(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        token = Token.objects.select_related("user").filter(digest=digest(key), user__is_active=True).first()
        if token is None:
            raise AuthenticationFailed("This token is unknown or was revoked.")
        return token.user, token
