"""The Celery app: `celery -A crowdweb worker -Q interactive`, and another for `-Q bulk`."""

import os
from typing import Any

from celery import Celery, signals


def make_app() -> Celery:
    made = Celery("crowdweb", include=["crowdweb.core.jobs.tasks"], set_as_current=False)
    made.config_from_object("django.conf:settings", namespace="CELERY")
    return made


@signals.setup_logging.connect
def keep_logging(**kwargs: Any) -> None:
    """With a receiver here, Celery leaves logging as Django's settings have it."""


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "crowdweb.settings")
app = make_app()
