"""Django's `migrate`, made quick on an empty database and safe to kill at any moment.

Django records a migration that has deferred statements, such as indexes, only after its transaction. Killed in
between, it would apply the migration a second time, and fail for ever. With those statements run as a last
operation, it records each migration in the migration's own transaction.
"""

import gc
from typing import Any

from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.operations.base import Operation
from django.db.models.signals import pre_migrate

from crowdweb.server import schema

#: With any of these, the command is asked for something else than every table.
_NARROWING = ("app_label", "fake", "fake_initial", "plan", "check_unapplied", "prune")


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        gc.freeze()  # Or the collector walks all that was imported, again and again.
        executor = MigrationExecutor(connection)
        if not executor.loader.applied_migrations and not any(options[name] for name in _NARROWING):
            schema.create(executor, executor.loader.graph.nodes)
        pre_migrate.connect(_end_with_deferred)
        try:
            super().handle(*args, **options)
        finally:
            pre_migrate.disconnect(_end_with_deferred)


class _RunDeferred(Operation):
    """Not a RunPython, for which Django would draw up every model anew."""

    def state_forwards(self, app_label: str, state: Any) -> None:
        pass

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        while schema_editor.deferred_sql:
            schema_editor.execute(schema_editor.deferred_sql.pop(0), None)


_RUN_DEFERRED = _RunDeferred()


def _end_with_deferred(plan: list[tuple[Any, bool]], **kwargs: Any) -> None:
    for migration, backwards in plan:
        if not backwards and _RUN_DEFERRED not in migration.operations:
            migration.operations.append(_RUN_DEFERRED)
