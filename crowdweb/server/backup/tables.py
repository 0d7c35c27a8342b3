"""Any model's rows to and from JSON, the same on SQLite and PostgreSQL."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from typing import IO, Any
from uuid import UUID

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model
from django.db.models.fields import AutoFieldMixin

from crowdweb.synsets import bulk

#: Whoever holds a session's key is signed in, so sessions stay out of archives.
_LEFT_OUT = ("django_session",)
#: JSON gives these back as the database takes them.
_PLAIN = (models.IntegerField, models.FloatField, models.BooleanField, models.CharField, models.TextField)


def as_of(loader: MigrationLoader, migrations: Iterable[tuple[str, str]]) -> dict[str, type[Model]]:
    """The models, by table, as these migrations left them."""
    state = loader.project_state([key for key in migrations if key in loader.graph.nodes])
    return {
        model._meta.db_table: model
        for model in state.apps.get_models(include_auto_created=True)
        if model._meta.managed and not model._meta.proxy and model._meta.db_table not in _LEFT_OUT
    }


def columns(model: type[Model]) -> dict[str, Field]:
    fields = model._meta.local_concrete_fields
    return {field.column: field for field in fields if field.column and not field.generated}


def chunks(model: type[Model], names: list[str], size: int) -> Iterator[list[tuple[Any, ...]]]:
    """These fields of every row, by id, with no cursor left open in between."""
    rest = rows = model._base_manager.order_by("pk").values_list("pk", *names)
    while chunk := list(rest[:size]):
        yield [row[1:] for row in chunk]
        rest = rows.filter(pk__gt=chunk[-1][0])


def write(model: type[Model], output: IO[bytes]) -> int:
    fields = columns(model).values()
    size = 100 if any(isinstance(field, models.BinaryField) for field in fields) else 2000
    count = 0
    for chunk in chunks(model, [field.attname for field in fields], size):
        output.write(json.dumps(chunk, default=_as_text, separators=(",", ":")).encode() + b"\n")
        count += len(chunk)
    return count


def load(model: type[Model], names: list[str], lines: Iterable[bytes]) -> int:
    fields = [columns(model)[name] for name in names]
    readers = [(place, read) for place, field in enumerate(fields) if (read := _reader(field))]
    count = 0

    def rows() -> Iterator[list[Any]]:
        nonlocal count
        for line in lines:
            chunk = json.loads(line)
            for place, read in readers:
                for row in chunk:
                    row[place] = read(row[place])
            count += len(chunk)
            yield from chunk

    bulk.insert(model, names, rows())
    return count


def last_id(model: type[Model]) -> int | None:
    """The highest id ever given out. Arrays and users' scripts may hold the ids of rows that are gone."""
    if not isinstance(model._meta.pk, AutoFieldMixin):
        return None
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", _sequence(model))
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        return cursor.fetchone()[0]


def continue_after(model: type[Model], last: int | None) -> None:
    """Make new rows' ids follow both `last` and the rows that are there."""
    if not isinstance(model._meta.pk, AutoFieldMixin):
        return
    last = max(last or 0, model._base_manager.aggregate(last=models.Max("pk", default=0))["last"])
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Marked as given out, or `last_id` would not see it. No sequence can stand at 0.
            cursor.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s, %s)",
                [*_sequence(model), last or 1, last > 0],
            )
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [model._meta.db_table, last])


def _sequence(model: type[Model]) -> list[Any]:
    return [connection.ops.quote_name(model._meta.db_table), model._meta.pk.column]


def _as_text(value: Any) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__} yet.")


def _reader(field: Any) -> Callable[[Any], Any] | None:
    if isinstance(field.target_field if field.is_relation else field, (*_PLAIN, models.FileField)):
        return None
    if isinstance(field, models.JSONField) and not field.null:
        return lambda value: connection.ops.adapt_json_value(value, field.encoder)
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)
