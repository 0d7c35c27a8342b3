"""A limit on guessing passwords.

A stranger can use up the tries of a name, but not those of a browser that has signed in under that name
before: a cookie gives such a browser a limit of its own. Refused tries don't count, so every wait ends.
"""

import ipaddress
import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils.crypto import salted_hmac

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.core.rates import Limit

WINDOW = "15 minutes"
#: Wrong passwords in a window: for a name from one address or known browser, for a name, from an address.
PER_PAIR, PER_NAME, PER_ADDRESS = 5, 25, 50
_COOKIE, _COOKIE_AGE = "known", timedelta(days=365)


class TooMany(InputError):
    def __init__(self, seconds: int) -> None:
        minutes = math.ceil(seconds / 60)
        super().__init__(f"Too many wrong passwords. Try again in {minutes} minute{'s' * (minutes > 1)}.")
        self.seconds = seconds


@contextmanager
def attempt(request: HttpRequest, name: str, signed_in: bool = False) -> Iterator[None]:
    """Around a check of `name`'s password. It counts if the check raises."""
    own, *wider = _limits(request, name.casefold(), signed_in)
    # Its own is counted before the check, so that tries at the same moment see each other.
    if any(limit.wait() for limit in wider) or not own.hit():
        raise TooMany(max(1, *(limit.wait() for limit in (own, *wider))))
    try:
        yield
    except Exception:
        for limit in wider:
            limit.hit()
        raise
    own.clear()


def remember(response: HttpResponseBase, user: User) -> None:
    """Mark the browser as one that has signed in as this user."""
    response.set_signed_cookie(
        _COOKIE,
        _mark(user.username),
        salt=__name__,
        max_age=_COOKIE_AGE,
        httponly=True,
        samesite="Lax",
        secure=settings.SESSION_COOKIE_SECURE,
    )


def _limits(request: HttpRequest, name: str, signed_in: bool) -> list[Limit]:
    def limit(tries: int, *parts: str) -> Limit:
        return Limit(f"{tries} per {WINDOW}", parts)

    if signed_in:
        return [limit(PER_PAIR, "signed in", name)]
    if request.get_signed_cookie(_COOKIE, "", salt=__name__, max_age=_COOKIE_AGE) == _mark(name):
        return [limit(PER_PAIR, "known", name)]
    address = network(request.META.get("REMOTE_ADDR", ""))
    return [
        limit(PER_PAIR, "pair", name, address),
        limit(PER_NAME, "name", name),
        limit(PER_ADDRESS, "address", address),
    ]


def network(address: str) -> str:
    """One IPv6 customer has a whole /64 to pick addresses from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.ip_network((int(parsed), 64), strict=False))


def _mark(name: str) -> str:
    """What the cookie holds in place of the name."""
    return salted_hmac(__name__, ascii(("known", name.casefold())), algorithm="sha256").hexdigest()
