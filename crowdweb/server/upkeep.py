"""The loop that keeps an installation going: a thread of `serve`, or the process `crowdweb sweep`."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection

from crowdweb.collecting import planner
from crowdweb.core.jobs.sweep import sweep
from crowdweb.imports import cleanup
from crowdweb.runs.refreshing import changes
from crowdweb.server import pruning
from crowdweb.synsets.features import embeddings

log = logging.getLogger(__name__)
#: Each with the seconds between its turns.
_CHORES: dict[Callable[[], None], int] = {
    sweep: 0,
    planner.tend: 2,
    changes.resume: 5,
    embeddings.publish_stopped: 5,
    cleanup.tidy: 60,
    pruning.schedule: 3600,
}


def run(stop: threading.Event) -> None:
    due = dict.fromkeys(_CHORES, 0.0)
    while not stop.is_set():
        for chore, seconds in _CHORES.items():
            if time.monotonic() >= due[chore]:
                due[chore] = time.monotonic() + (seconds if _survive(chore) else 5)
        stop.wait(1)


def _survive(chore: Callable[[], None]) -> bool:
    try:
        chore()
        return True
    except (OperationalError, InterfaceError) as error:
        log.warning("The sweep cannot use the database, and will try again: %s", error)
    except Exception:
        log.exception("The sweep failed, and will try again")
    connection.close()
    return False
