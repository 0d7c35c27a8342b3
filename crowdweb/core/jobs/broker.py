"""Talking to Celery's broker, which may be away. Nothing here raises or waits long."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from crowdweb.celery import app

log = logging.getLogger(__name__)
T = TypeVar("T")
_REST_SECONDS = 3
_failed_at = -float("inf")


def send(job_id: int, queue: str) -> bool:
    """Tell Celery of a job. If the broker is down the job stays queued, and the sweep sends it later."""
    return _attempt(lambda: app.send_task("crowdweb.job", args=[job_id], queue=queue)) is not None


def send_at(when: datetime | None, job_id: int, queue: str) -> None:
    """Should this process end before then, the sweep sends it."""
    delay = when.timestamp() - time.time() if when else 0
    if delay <= 0:
        send(job_id, queue)
        return
    timer = threading.Timer(delay + 0.005, send, [job_id, queue])
    timer.daemon = True
    timer.start()


def waiting(queue: str) -> int | None:
    """How many messages a queue holds, or None if the broker is down."""

    def count() -> int:
        with app.connection_for_write() as connection:
            channel: Any = connection.default_channel  # Its stubs lack what every transport has.
            return channel.queue_declare(queue).message_count

    return _attempt(count)


def _attempt(action: Callable[[], T]) -> T | None:
    global _failed_at
    if time.monotonic() - _failed_at < _REST_SECONDS:
        return None  # Or a burst of jobs would wait for one timeout each.
    try:
        return action()
    except Exception as error:
        _failed_at = time.monotonic()
        log.warning("Could not reach the broker: %s", error)
        return None
