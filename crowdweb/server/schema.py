"""Making the tables of an empty database in one step. Applying each migration in turn takes ten times as long."""

from collections.abc import Collection

from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def create(executor: MigrationExecutor, migrations: Collection[tuple[str, str]]) -> None:
    """Make the tables as these migrations leave them, and record the migrations as applied: all or nothing.

    Their operations do not run, so none may make a row or anything else that the models do not describe.
    """
    known = {key: migration for key, migration in executor.loader.graph.nodes.items() if key in migrations}
    state = executor.loader.project_state(list(known))
    executor.recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in state.apps.get_models():
            editor.create_model(model)
        for migration in known.values():
            executor.record_migration(migration)
        executor.check_replacements()
