"""`/healthz` and `/readyz`."""

from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from crowdweb.core.jobs import broker
from crowdweb.core.jobs.models import Queue

_was_migrated = False


@require_safe
@never_cache
def alive(request: HttpRequest) -> JsonResponse:
    """The process answers. Restarting it would not bring a database back, so nothing else is asked."""
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def ready(request: HttpRequest) -> JsonResponse:
    """It can take users' work. That needs no broker, since jobs wait in the database."""
    parts = {"database": _database(), "broker": "down" if broker.waiting(Queue.BULK) is None else "ok"}
    if parts["database"] != "ok":
        return JsonResponse({"status": "unavailable", **parts}, status=503)
    return JsonResponse({"status": "ok" if parts["broker"] == "ok" else "degraded", **parts})


def _database() -> str:
    global _was_migrated
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
        if not _was_migrated:  # Reading the migrations is too slow for every probe.
            executor = MigrationExecutor(connection)
            _was_migrated = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    except Error:
        return "down"
    return "ok" if _was_migrated else "not migrated"
