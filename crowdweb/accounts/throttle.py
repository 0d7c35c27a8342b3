"""A limit on guessing passwords. It is kept in the database, so that it holds across processes.

DRF's throttles would count right passwords too, and in each process's own cache.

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
from django.utils import timezone
from django.utils.crypto import salted_hmac

from aggregation import InputError
from crowdweb.accounts.models import Attempt, User

WINDOW = timedelta(minutes=15)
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
    """Around a check of `name`'s password, outside any transaction. It counts if the check raises."""
    limits, now = _limits(request, name, signed_in), timezone.now()
    Attempt.objects.filter(created__lt=now - WINDOW).delete()
    # Written before it is counted, so that tries at the same moment see each other.
    rows = Attempt.objects.bulk_create(Attempt(bucket=bucket) for bucket in limits)
    own = Attempt.objects.filter(pk__in=[row.pk for row in rows])
    waits = []
    for bucket, limit in limits.items():
        times = Attempt.objects.filter(bucket=bucket).order_by("-created").values_list("created", flat=True)
        waits += [(time + WINDOW - now).total_seconds() for time in times[limit : limit + 1]]
    if waits:
        own.delete()
        raise TooMany(max(1, math.ceil(max(waits))))
    yield
    own.delete()


def remember(response: HttpResponseBase, user: User) -> None:
    """Mark the browser as one that has signed in as this user."""
    response.set_signed_cookie(
        _COOKIE,
        _bucket("known", user.username),
        salt=__name__,
        max_age=_COOKIE_AGE,
        httponly=True,
        samesite="Lax",
        secure=settings.SESSION_COOKIE_SECURE,
    )


def _limits(request: HttpRequest, name: str, signed_in: bool) -> dict[str, int]:
    if signed_in:
        return {_bucket("signed in", name): PER_PAIR}
    known = _bucket("known", name)
    if request.get_signed_cookie(_COOKIE, "", salt=__name__, max_age=_COOKIE_AGE) == known:
        return {known: PER_PAIR}
    address = network(request.META.get("REMOTE_ADDR", ""))
    return {
        _bucket("pair", name, address): PER_PAIR,
        _bucket("name", name): PER_NAME,
        _bucket("address", address): PER_ADDRESS,
    }


def network(address: str) -> str:
    """One IPv6 customer has a whole /64 to pick addresses from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.ip_network((int(parsed), 64), strict=False))


def _bucket(*parts: str) -> str:
    # Keyed, since people do type their password into the name's field.
    return salted_hmac(__name__, ascii(tuple(map(str.casefold, parts))), algorithm="sha256").hexdigest()
