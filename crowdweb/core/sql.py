"""Plain SQL, for the few requests that come by the hundred a second. Building a query costs more than running it."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model

M = TypeVar("M", bound=Model)


def rows(statement: str, parameters: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall()


@cache
def columns(model: type[Model]) -> str:
    """What to select for `load`."""
    return ", ".join(f"{model._meta.db_table}.{field.column}" for field in model._meta.concrete_fields)


def load(model: type[M], row: Sequence[Any]) -> M:
    """An instance from the first values of a row."""
    database, values = connections[DEFAULT_DB_ALIAS], list(row[: len(model._meta.concrete_fields)])
    for place, column, converters in _converters(model):
        for convert in converters:
            values[place] = convert(values[place], column, database)
    return model.from_db(database.alias, [], values)


@cache
def _converters(model: type[Model]) -> list[tuple[int, Any, Any]]:
    selected = [field.get_col(model._meta.db_table) for field in model._meta.concrete_fields]
    found = model._base_manager.all().query.get_compiler(DEFAULT_DB_ALIAS).get_converters(selected)
    return [(place, column, converters) for place, (converters, column) in found.items()]


def select(model: type[M], where: str, parameters: Sequence[Any]) -> list[M]:
    """Like `raw`, at a third of its cost."""
    found = rows(f"SELECT {columns(model)} FROM {model._meta.db_table} WHERE {where}", parameters)
    return [load(model, row) for row in found]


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
