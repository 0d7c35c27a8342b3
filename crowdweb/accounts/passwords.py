"""Changing a password, with the old one or with a one-time link.

A link is a row, and not one of Django's signed tokens, because a newer link must end it and signing in must not.
"""

import secrets
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts import throttle
from crowdweb.accounts.models import Reset, User, digest

LINK_DAYS = 3
DEAD_LINK = "This link was used, was replaced or has expired. Ask a superuser for a new one."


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
    with transaction.atomic():
        user.save(update_fields=["password"])
        Reset.objects.filter(user=user).delete()


def start_reset(user: User, secret: str = "") -> tuple[Reset, str]:
    """A link's secret, which replaces any before it. The old password works until the link is used."""
    if not user.is_active:
        raise InputError(f"{user} is deactivated. Restore the account first.")
    secret, expires = secret or secrets.token_urlsafe(32), timezone.now() + timedelta(days=LINK_DAYS)
    reset, _ = Reset.objects.update_or_create(
        user=user, defaults={"digest": digest(secret), "expires": expires}
    )
    return reset, secret


def find_reset(secret: str) -> Reset | None:
    resets = Reset.objects.filter(expires__gt=timezone.now(), user__is_active=True)
    return resets.select_related("user").filter(digest=digest(secret)).first()


def finish_reset(secret: str, password: str) -> User:
    reset = find_reset(secret)
    if reset is None:
        raise InputError(DEAD_LINK)
    check(password, reset.user)
    reset.user.set_password(password)  # Slow, so before the transaction.
    with transaction.atomic():
        if not Reset.objects.filter(digest=reset.digest).delete()[0]:
            raise InputError(DEAD_LINK)
        reset.user.save(update_fields=["password"])
    return reset.user
