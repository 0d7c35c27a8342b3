"""Making API tokens."""

import secrets

from crowdweb.accounts.models import Token, User, digest

PREFIX = "cw_"


def create(user: User, name: str, secret: str = "") -> str:
    """A new token's secret, which can't be read again."""
    secret = secret or PREFIX + secrets.token_urlsafe(32)
    Token.objects.create(user=user, name=name, digest=digest(secret))
    return secret
