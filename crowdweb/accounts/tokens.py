"""Making API tokens."""

import secrets

from crowdweb.accounts.models import Token, User, digest


def create(user: User, name: str) -> str:
    """A new token's secret, which can't be read again."""
    secret = f"cw_{secrets.token_urlsafe(32)}"
    Token.objects.create(user=user, name=name, digest=digest(secret))
    return secret
