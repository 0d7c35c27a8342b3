"""Rate limits for strangers."""

from typing import Any

from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from crowdweb.accounts.throttle import network
from crowdweb.core.rates import Limit


class PerWorker(BaseThrottle):
    """Each route apart. Nobody's limit depends on who else shares their address."""

    rate = "150 per 10 seconds"

    def counted(self, request: Request, view: Any) -> tuple[object, ...]:
        return type(view).__name__, view.participant.pk, view.kwargs["link"]

    def allow_request(self, request: Request, view: Any) -> bool:
        self.limit = Limit(self.rate, self.counted(request, view))
        return self.limit.hit()

    def wait(self) -> int:
        return self.limit.wait() or 1


class Pictures(PerWorker):
    rate = "300 per 10 seconds"


class Joins(PerWorker):
    """To one link, from one address. A whole class can arrive at once, and again."""

    rate = "300 per minute"

    def counted(self, request: Request, view: Any) -> tuple[object, ...]:
        # Only a link that exists gets a count, or made-up ones would fill the memory.
        return view.collection.link, network(request.META.get("REMOTE_ADDR", ""))


class JoinsInAnHour(Joins):
    rate = "2000 per hour"
