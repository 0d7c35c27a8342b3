"""Rows that exports name by a key, which is unique by constraint however long it is. A worker is little more."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

from django.db import connection, models, transaction

from crowdweb.accounts.projects.models import Project
from crowdweb.synsets import bulk


def key_digest(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "little", signed=True)


class Ensured(NamedTuple):
    ids: dict[str, int]
    #: The ids of the rows that this call made.
    created: list[int]


class Digested(models.Model):
    #: `key_digest` of the key, which can be a whole paragraph and so too long to index.
    digest = models.BigIntegerField()
    #: Above 0 only where another key already has the same digest.
    collision = models.PositiveSmallIntegerField(db_default=0)

    class Meta:
        abstract = True


class Keyed(Digested):
    """Something that exports name, within a project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="%(class)ss", db_index=False)
    key = models.TextField()

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(fields=["project", "digest", "collision"], name="one_%(class)s_per_key")
        ]

    def __str__(self) -> str:
        return self.key

    @classmethod
    def ids_by_key(cls, project_id: int, keys: Iterable[str]) -> dict[str, int]:
        """The ids of those keys that exist."""
        return find(cls, {"project_id": project_id}, "key", {key: key_digest(key) for key in keys})

    @classmethod
    def ensure(cls, project_id: int, keys: Iterable[str], **columns: Callable[[str], Any]) -> Ensured:
        """The ids of these keys, creating those that are new. `columns` give a new row's other values, by its key."""
        return find_or_create(cls, {"project_id": project_id}, "key", keys, columns)


class Worker(Keyed):
    """A person in the crowd, or a model whose answers came as votes."""

    is_model = models.BooleanField(default=False, db_default=False)


def find(
    model: type[Digested], owner: Mapping[str, int], field: str, digests: dict[str, int]
) -> dict[str, int]:
    """`digests` holds the wanted keys, each with its digest."""
    rows = model._default_manager.filter(**owner, digest__in=bulk.among(digests.values()))
    # Should a database from before the constraint hold a key twice, the older row is the one in use.
    return {key: pk for pk, key in sorted(rows.values_list("pk", field), reverse=True) if key in digests}


def find_or_create(
    model: type[Digested],
    owner: Mapping[str, int],
    field: str,
    keys: Iterable[str],
    columns: Mapping[str, Callable[[str], Any]],
) -> Ensured:
    """Safe beside other writers: the constraint decides who makes a row, and the others then read it."""
    digests = {key: key_digest(key) for key in keys}
    ids = find(model, owner, field, digests)
    created: list[int] = []
    for collision in count():
        # In one order for all, so that two transactions never wait for each other's keys.
        new = sorted(key for key in digests if key not in ids)
        if not new:
            break
        values = {name: [value] * len(new) for name, value in {**owner, "collision": collision}.items()}
        values |= {field: new, "digest": [digests[key] for key in new]}  # type: ignore[dict-item]
        values |= {name: list(map(value, new)) for name, value in columns.items()}
        made = _insert_new(model, field, values)
        created += made.values()
        ids |= made
        if taken := {key: digests[key] for key in new if key not in made}:
            ids |= find(model, owner, field, taken)
    return Ensured(ids, created)


def _insert_new(model: type[models.Model], field: str, columns: Mapping[str, list[Any]]) -> dict[str, int]:
    """Like `bulk_create(ignore_conflicts=True)`, which is several times slower and gives no ids by `field`."""
    quote = connection.ops.quote_name
    target = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            types = {field.column: field.db_type(connection) for field in model._meta.fields}
            arrays = ", ".join(f"%s::{types[name]}[]" for name in columns)
            statement = f"{target} SELECT * FROM unnest({arrays}) ON CONFLICT DO NOTHING"
            cursor.execute(f"{statement} RETURNING {quote(field)}, id", list(columns.values()))
            return dict(cursor.fetchall())
        # This transaction is SQLite's only writer, so every newer row is its own.
        last = model._default_manager.aggregate(last=models.Max("pk", default=0))["last"]
        statement = f"{target} VALUES ({', '.join(['%s'] * len(columns))}) ON CONFLICT DO NOTHING"
        cursor.executemany(statement, list(zip(*columns.values(), strict=True)))
        return dict(model._default_manager.filter(pk__gt=last).values_list(field, "pk"))
