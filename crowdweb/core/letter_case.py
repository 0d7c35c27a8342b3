"""Makes `icontains` and its kin ignore the case of every letter on SQLite, whose LIKE knows only ASCII."""

import unicodedata
from typing import Any

from django.db.backends.signals import connection_created
from django.db.models import CharField, TextField, lookups


class _Folded(lookups.BuiltinLookup):
    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        text, text_params = self.process_lhs(compiler, connection)
        wanted, wanted_params = self.process_rhs(compiler, connection)
        match = self.get_rhs_op(connection, f"casefold({wanted})")
        return f"casefold({text}) {match}", [*text_params, *wanted_params]


def install() -> None:
    connection_created.connect(_add_function)
    for lookup in (lookups.IExact, lookups.IContains, lookups.IStartsWith, lookups.IEndsWith):
        for field in (CharField, TextField):
            field.register_lookup(type(lookup.__name__, (lookup, _Folded), {}))


def _add_function(connection: Any, **kwargs: Any) -> None:
    if connection.vendor == "sqlite":
        connection.connection.create_function("casefold", 1, _casefold, deterministic=True)


def _casefold(text: str | None) -> str | None:
    return text and unicodedata.normalize("NFC", text).casefold()
