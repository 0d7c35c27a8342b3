"""Many rows in and out without model instances: COPY on PostgreSQL, long INSERTs on SQLite."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from django.db import connection
from django.db.models import BinaryField, Model
from django.db.models.expressions import RawSQL

#: The most parameters that every build of SQLite takes in one statement.
_PARAMETERS = 999


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            # Statements of many rows are three times as fast as executemany, but blobs are too large to gather.
            has_blobs = any(isinstance(field, BinaryField) for field in model._meta.fields)
            marks, rows = f"({', '.join('?' * len(columns))})", iter(rows)
            while some := list(islice(rows, 1 if has_blobs else _PARAMETERS // len(columns))):
                statement = f"INSERT INTO {target} VALUES {', '.join([marks] * len(some))}"
                connection.connection.execute(statement, list(chain.from_iterable(some)))


def among(numbers: Iterable[int]) -> RawSQL:
    """For `field__in=`: any number of integers as one parameter, where SQLite would run out of them."""
    values = list(map(int, numbers))
    if connection.vendor == "postgresql":
        return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, values)) + "}"])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(values)])


def pieces(items: Any, size: int) -> Iterator[Any]:
    """Slices of a list, a range or an array, so many items at a time."""
    return (items[start : start + size] for start in range(0, len(items), size))


def update(model: type[Model], column: str, values: Mapping[int, Any]) -> None:
    """Set one column of many rows, by id."""
    quote = connection.ops.quote_name
    with connection.cursor() as cursor:
        table, key = quote(model._meta.db_table), quote(str(model._meta.pk.column))
        statement = f"UPDATE {table} SET {quote(column)} = %s WHERE {key} = %s"
        cursor.executemany(statement, [(value, pk) for pk, value in values.items()])
