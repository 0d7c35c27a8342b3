"""Plain SQL, for the few requests that come by the hundred a second. Building a query costs more than running it."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model

M = TypeVar("M", bound=Model)
#: With its parameters.
Statement: TypeAlias = tuple[str, Sequence[Any]]


def rows(statement: str, parameters: Sequence[Any]) -> list[Any]:
    return batch((statement, parameters))[0]


def batch(*statements: Statement) -> list[list[Any]]:
    """Each statement's rows. PostgreSQL gets them all in one trip, which costs more than a simple statement does."""
    database = connections[DEFAULT_DB_ALIAS]
    results: list[list[Any]] = []
    with database.cursor() as cursor:
        if together := database.vendor == "postgresql":
            cursor.execute(
                "; ".join(text for text, _ in statements), [v for _, given in statements for v in given]
            )
        for text, parameters in statements:
            if not together:
                cursor.execute(text, parameters)
            elif results:
                cursor.nextset()
            results.append(cursor.fetchall() if text.startswith("SELECT") or " RETURNING " in text else [])
    return results


@cache
def columns(model: type[Model]) -> str:
    """What to select for `load`."""
    return ", ".join(f"{model._meta.db_table}.{field.column}" for field in model._meta.concrete_fields)


def load(model: type[M], row: Sequence[Any]) -> M:
    """An instance from the first values of a row."""
    return model.from_db(DEFAULT_DB_ALIAS, [], _values(model, row))


def _values(model: type[Model], row: Sequence[Any]) -> list[Any]:
    database, values = connections[DEFAULT_DB_ALIAS], list(row[: len(model._meta.concrete_fields)])
    for place, column, converters in _converters(model):
        for convert in converters:
            values[place] = convert(values[place], column, database)
    return values


@cache
def _converters(model: type[Model]) -> list[tuple[int, Any, Any]]:
    selected = [field.get_col(model._meta.db_table) for field in model._meta.concrete_fields]
    found = model._base_manager.all().query.get_compiler(DEFAULT_DB_ALIAS).get_converters(selected)
    return [(place, column, converters) for place, (converters, column) in found.items()]


def selection(model: type[Model], where: str, parameters: Sequence[Any]) -> Statement:
    return f"SELECT {columns(model)} FROM {model._meta.db_table} WHERE {where}", parameters


def select(model: type[M], where: str, parameters: Sequence[Any]) -> list[M]:
    """Like `raw`, but cheaper."""
    return [load(model, row) for row in rows(*selection(model, where, parameters))]


def lock_of(instance: Model) -> Statement:
    """Holds the row until the transaction ends. Give what it finds to `refresh`."""
    return selection(type(instance), f"id = %s {for_update()}", [instance.pk])


def refresh(instance: Any, found: list[Any]) -> None:
    if not found:
        raise instance.DoesNotExist(f"{instance._meta.verbose_name} {instance.pk} was deleted.")
    names = (field.attname for field in instance._meta.concrete_fields)
    for name, value in zip(names, _values(type(instance), found[0]), strict=True):
        setattr(instance, name, value)


def update_of(instance: Model, names: Sequence[str]) -> Statement:
    """What `save(update_fields=names)` would send."""
    meta, database = instance._meta, connections[DEFAULT_DB_ALIAS]
    fields: list[Any] = [meta.get_field(name) for name in names]
    values = [field.get_db_prep_save(getattr(instance, field.attname), database) for field in fields]
    assignments = ", ".join(f"{field.column} = %s" for field in fields)
    return f"UPDATE {meta.db_table} SET {assignments} WHERE id = %s", [*values, instance.pk]


def marks(values: Sequence[Any]) -> str:
    """Placeholders for a short list, which must not be empty."""
    return ", ".join(["%s"] * len(values))


def for_update(skip_locked: bool = False) -> str:
    """SQLite needs none, since a transaction there is the only writer."""
    if not connection.features.has_select_for_update:
        return ""
    return connection.ops.for_update_sql(skip_locked=skip_locked, no_key=True)
