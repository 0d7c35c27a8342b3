"""Rate limits for strangers. Each process counts in its own memory, so they hold with Redis or the database away."""

from typing import Any

from django.core.cache.backends.locmem import LocMemCache
from django.utils.crypto import salted_hmac
from rest_framework.request import Request
from rest_framework.throttling import SimpleRateThrottle

from crowdweb.accounts.throttle import network


class _Limit(SimpleRateThrottle):
    """`rate` is requests/seconds."""

    cache: Any = LocMemCache(__name__, {"OPTIONS": {"MAX_ENTRIES": 20_000}})

    def parse_rate(self, rate: str | None) -> tuple[int, int]:
        requests, seconds = str(rate).split("/")
        return int(requests), int(seconds)


class Joins(_Limit):
    """To one link, from one address. A whole class can arrive at once, and again."""

    rate = "300/60"

    def get_cache_key(self, request: Request, view: Any) -> str:
        who = f"{view.kwargs['link']} {network(request.META.get('REMOTE_ADDR', ''))}"
        return f"{self.rate}:{salted_hmac(__name__, who).hexdigest()}"


class JoinsInAnHour(Joins):
    rate = "2000/3600"


class PerWorker(_Limit):
    """Each route apart. Nobody's limit depends on who else shares their address."""

    rate = "150/10"

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"{type(view).__name__}:{view.token.participant_id}:{view.token.participant.collection.link}"


class Pictures(PerWorker):
    rate = "300/10"
