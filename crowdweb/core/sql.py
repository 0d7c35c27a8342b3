"""Plain SQL, for the few requests that come by the hundred a second. Building a query costs more than running it."""

from collections.abc import Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model


def rows(statement: str, parameters: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall()


def save(instances: Sequence[Model], names: Sequence[str]) -> None:
    """`save(update_fields=names)` for each of these rows of one model."""
    meta, database = instances[0]._meta, connections[DEFAULT_DB_ALIAS]
    fields: list[Any] = [meta.get_field(name) for name in names]
    columns = ", ".join(f"{field.column} = %s" for field in fields)
    with database.cursor() as cursor:
        for row in instances:
            values = [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields]
            cursor.execute(f"UPDATE {meta.db_table} SET {columns} WHERE id = %s", [*values, row.pk])


def marks(values: Sequence[Any]) -> str:
    """Placeholders for a short list, which must not be empty."""
    return ", ".join(["%s"] * len(values))


def for_update(skip_locked: bool = False) -> str:
    """SQLite needs none, since a transaction there is the only writer."""
    if not connection.features.has_select_for_update:
        return ""
    return connection.ops.for_update_sql(skip_locked=skip_locked, no_key=True)
