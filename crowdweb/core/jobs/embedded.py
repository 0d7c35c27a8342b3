"""Celery workers as threads of the server, so that one command needs no Redis."""

import threading

from celery.worker import WorkController
from django.db import connections

from crowdweb.celery import make_app
from crowdweb.core.jobs.models import Queue


def start() -> None:
    """One consumer for each queue. They end with the process; `runner.stop` hands back their jobs."""
    # Celery takes any open connection for one inherited through a fork, and closes its socket underneath it.
    connections.close_all()
    consumers = {
        # The queues to consume are a setting of the app, so each consumer needs its own.
        queue: WorkController(
            app=make_app(),
            hostname=f"{queue}@embedded",
            queues=[queue],
            pool="solo",
            concurrency=1,
            # The event loop is one per process, and two threads cannot share it.
            use_eventloop=False,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        for queue in Queue.values
    }
    for queue, consumer in consumers.items():
        threading.Thread(target=consumer.start, name=f"celery-{queue}", daemon=True).start()
