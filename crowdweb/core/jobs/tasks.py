"""The one Celery task."""

import logging

from celery import Task, shared_task
from django.db import InterfaceError, OperationalError, close_old_connections

from crowdweb.core.jobs import runner
from crowdweb.core.jobs.models import Queue

log = logging.getLogger(__name__)


@shared_task(name="crowdweb.job", bind=True)
def run_job(task: Task, job_id: int) -> None:
    """A message stands for a turn in its queue. Whose turn it is, the jobs' rows decide."""
    queue = (task.request.delivery_info or {}).get("routing_key")
    close_old_connections()
    try:
        if queue in Queue.values:
            runner.execute_next(queue)
        else:
            runner.execute(job_id)
    except (OperationalError, InterfaceError) as error:
        log.warning("Job %s is left to the sweep, as the database is away: %s", job_id, error)
