"""Rate limits, counted by the `limits` library.

The counts are in Redis, so that all processes share them. With no Redis there is one process, which counts in its
memory, as each does while Redis is away. A window starts at its first hit, and refused hits don't lengthen it.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Timer
from typing import TypeVar

import limits
from django.conf import settings
from django.utils.crypto import salted_hmac
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import FixedWindowRateLimiter
from redis import RedisError

log = logging.getLogger(__name__)
T = TypeVar("T")
#: After a failure Redis is left alone this long, so that not every request waits for its timeout.
_REST_SECONDS = 10


class _Memory(MemoryStorage):
    """The library would start a thread to drop old counts every 10 ms."""

    def incr(self, key: str, expiry: float, amount: int = 1) -> int:
        if not self.timer.is_alive():
            timer = Timer(_REST_SECONDS, self.timer.function)
            timer.daemon = True
            timer.start()
            self.timer = timer
        return super().incr(key, expiry, amount)


class _Counters:
    def __init__(self, redis_url: str) -> None:
        self.own = FixedWindowRateLimiter(_Memory())
        self.shared, self.away_until = self.own, 0.0
        if redis_url:
            storage = RedisStorage(redis_url, socket_timeout=1, socket_connect_timeout=1)
            self.shared = FixedWindowRateLimiter(storage)

    def use(self, action: Callable[[FixedWindowRateLimiter], T]) -> T:
        if time.monotonic() >= self.away_until:
            try:
                return action(self.shared)
            except RedisError as error:
                log.warning("Redis is away, so this process counts rate limits alone: %s", error)
                self.away_until = time.monotonic() + _REST_SECONDS
        return action(self.own)


counters, parse = cache(_Counters), cache(limits.parse)


@dataclass(frozen=True)
class Limit:
    #: Such as "5 per 15 minutes".
    rate: str
    #: What is counted, and for whom.
    parts: tuple[object, ...]

    @property
    def _counters(self) -> _Counters:
        return counters(settings.REDIS_URL)

    @property
    def _key(self) -> str:
        # Keyed, since links are secret, and people do type their password into the name's field.
        return salted_hmac(__name__, ascii(self.parts), algorithm="sha256").hexdigest()

    def hit(self) -> bool:
        """Count one, and say whether it is within the limit."""
        return self._counters.use(lambda counter: counter.hit(parse(self.rate), self._key))

    def wait(self) -> int:
        """The seconds until another is allowed."""
        end, left = self._counters.use(lambda counter: counter.get_window_stats(parse(self.rate), self._key))
        return 0 if left else max(1, math.ceil(end - time.time()))

    def clear(self) -> None:
        self._counters.use(lambda counter: counter.clear(parse(self.rate), self._key))
