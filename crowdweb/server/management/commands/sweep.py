import threading
from contextlib import suppress
from typing import Any

from django.conf import settings

from aggregation import InputError
from crowdweb.server import upkeep
from crowdweb.server.command import ServerCommand


class Command(ServerCommand):
    help = (
        "Requeue lost jobs and prune old runs, until stopped. Run one beside gunicorn; `serve` has its own."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.REDIS_URL:
            raise InputError("Set REDIS_URL. Without Redis, use `crowdweb serve`, which sweeps by itself.")
        with suppress(KeyboardInterrupt):
            upkeep.run(threading.Event())
