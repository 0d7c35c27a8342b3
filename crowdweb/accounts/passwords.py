"""Changing a password, with the old one or with a one-time link."""

import re

from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.db.models import F
from django.http import HttpRequest

from aggregation import InputError
from crowdweb.accounts import throttle
from crowdweb.accounts.models import User

DEAD_LINK = "This link was used, was replaced or has expired. Ask a superuser for a new one."


class _Tokens(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: User, timestamp: int) -> str:
        """A newer link ends a link. Signing in does not, or whoever stole the password could end each one."""
        return f"{user.pk} {user.password} {user.link_number} {timestamp}"


def check(password: str, user: User) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InputError(" ".join(error.messages)) from None


def change(request: HttpRequest, user: User, old: str, new: str) -> None:
    """This signs the user out everywhere."""
    with throttle.attempt(request, user.username, signed_in=True):
        if not user.check_password(old):
            raise InputError("That is not your current password.")
    check(new, user)
    user.set_password(new)
    user.save(update_fields=["password"])


def end_links(user: User) -> None:
    User.objects.filter(pk=user.pk).update(link_number=F("link_number") + 1)
    user.refresh_from_db(fields=["link_number", "password"])


def start_reset(user: User, replace: bool = True) -> str:
    """A link's secret. The old password works until the link is used."""
    if not user.is_active:
        raise InputError(f"{user} is deactivated. Restore the account first.")
    if replace:
        end_links(user)
    return f"{user.pk}-{_Tokens().make_token(user)}"


def owner_of(secret: str) -> User | None:
    """Whose password a link may still set."""
    parts = re.fullmatch(r"([0-9]{1,15})-([0-9a-z-]+)", secret)
    user = User.objects.filter(pk=parts[1], is_active=True).first() if parts else None
    return user if parts and _Tokens().check_token(user, parts[2]) else None


def finish_reset(secret: str, password: str) -> User:
    if (user := owner_of(secret)) is None:
        raise InputError(DEAD_LINK)
    check(password, user)
    unchanged = User.objects.filter(pk=user.pk, password=user.password, link_number=user.link_number)
    user.set_password(password)
    if not unchanged.update(password=user.password):
        raise InputError(DEAD_LINK)
    return user
