"""What this app's commands share."""

import signal
from collections.abc import Iterable
from typing import Any

from django.core.management import BaseCommand
from django.db import OperationalError, connection
from django.db.migrations.loader import MigrationLoader

from aggregation import InputError


class ServerCommand(BaseCommand):
    def execute(self, *args: Any, **options: Any) -> Any:
        # So that SIGTERM cleans up as Ctrl-C does, also where the shell has us ignore that.
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, signal.default_int_handler)
        try:
            return super().execute(*args, **options)
        except OperationalError as error:
            raise InputError(f"The database failed: {str(error).strip().splitlines()[0]}") from None


def refuse_newer_database() -> None:
    """Older code would misread it, and Django itself does not object."""
    loader = MigrationLoader(connection)
    if unknown := unknown_migrations(loader, loader.applied_migrations):
        raise InputError(
            f"The database is from a newer Crowdweb (it has the migration {'.'.join(min(unknown))}). Upgrade first."
        )


def unknown_migrations(loader: MigrationLoader, applied: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
    squashed = {key for migration in loader.disk_migrations.values() for key in migration.replaces}
    return set(applied) - loader.disk_migrations.keys() - squashed
