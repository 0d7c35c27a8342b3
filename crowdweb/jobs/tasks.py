"""The one Celery task."""

import logging

from celery import shared_task
from django.db import InterfaceError, OperationalError, close_old_connections

from crowdweb.jobs import runner

log = logging.getLogger(__name__)


@shared_task(name="crowdweb.job")
def run_job(job_id: int) -> None:
    close_old_connections()
    try:
        runner.execute(job_id)
    except (OperationalError, InterfaceError) as error:
        log.warning("Job %s is left to the sweep, as the database is away: %s", job_id, error)
