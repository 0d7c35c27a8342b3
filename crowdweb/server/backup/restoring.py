"""Restoring a backup: all of it or nothing."""

import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from django.core.exceptions import SuspiciousFileOperation, ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DataError, IntegrityError, ProgrammingError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from aggregation import InputError, __version__
from crowdweb.server import schema
from crowdweb.server.backup import FILES, FORMAT, MANIFEST, member_of, tables
from crowdweb.server.command import unknown_migrations

#: Migrating fills these, so rows in them are nobody's data.
_BOOKKEEPING = ("django_migrations", "django_content_type", "auth_permission", "django_session")
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(LookupError, ValueError, TypeError, AttributeError, ValidationError, SuspiciousFileOperation),
)


def restore(source: IO[bytes]) -> dict[str, Any]:
    """Build the tables as the backup had them, fill them, then migrate forward. Gives the manifest."""
    added: list[str] = []
    with _reading():
        archive = ZipFile(source)
        manifest = _manifest(archive)
    try:
        # SQLite can change its tables inside a transaction only if the checks were off before it began.
        with connection.constraint_checks_disabled(), transaction.atomic():
            _drop_empty_tables()
            _restore_tables(archive, manifest)
            with _reading():
                _restore_files(archive, manifest, added)
    except BaseException:
        for name in added:
            with suppress(OSError):
                default_storage.delete(name)
        raise
    call_command("migrate", verbosity=0)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")
    return manifest


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (DataError, IntegrityError, ProgrammingError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"The database refused the backup's rows ({reason}). Nothing was restored."
        ) from None
    except _DAMAGE as error:
        raise InputError(f"This is no backup, or a damaged one ({error}). Nothing was restored.") from None


def _manifest(archive: ZipFile) -> dict[str, Any]:
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] <= FORMAT:
        manifest["migrations"] = [(app, name) for app, name in manifest["migrations"]]
        loader, applied = MigrationLoader(None), set(manifest["migrations"])
        if not unknown_migrations(loader, applied):
            # Some migrations have moved to another app, where they go by other names.
            moved = {key for key, own in loader.replacements.items() if applied.issuperset(own.replaces)}
            return manifest | {"migrations": sorted(applied | moved)}
    raise InputError(
        f"This backup is from a newer Crowdweb ({manifest['version']}; this is {__version__}). Upgrade first."
    )


def _drop_empty_tables() -> None:
    """An installation that was only migrated counts as empty, though its tables may be newer than the backup's."""
    loader = MigrationLoader(connection)
    ours = {*tables.as_of(loader, loader.applied_migrations), *_BOOKKEEPING}
    quote, cascade = connection.ops.quote_name, " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        present = sorted(ours.intersection(connection.introspection.table_names(cursor)))
        for table in present:
            if connection.vendor == "postgresql":  # So that no row arrives between the look and the drop.
                cursor.execute(f"LOCK TABLE {quote(table)} IN SHARE MODE")
            cursor.execute(f"SELECT 1 FROM {quote(table)} LIMIT 1")
            if cursor.fetchall() and table not in _BOOKKEEPING:
                raise InputError(
                    f"This installation is not empty ({table} has rows), and was left as it is. "
                    "Restore into a new CROWDWEB_HOME or a new database."
                )
        for table in present:
            cursor.execute(f"DROP TABLE {quote(table)}{cascade}")


def _restore_tables(archive: ZipFile, manifest: dict[str, Any]) -> None:
    executor = MigrationExecutor(connection)
    schema.create(executor, manifest["migrations"])
    with _reading():
        models = tables.as_of(executor.loader, manifest["migrations"])
        if models.keys() != manifest["tables"].keys():
            raise ValueError("its tables are not those of its version")
        for table, model in models.items():
            described = manifest["tables"][table]
            with io.BufferedReader(archive.open(member_of(table)), 2**20) as lines:  # type: ignore[type-var]
                if tables.load(model, described["columns"], lines) != described["rows"]:
                    raise ValueError(f"{table} lacks rows")
            tables.continue_after(model, described["last_id"])
        connection.check_constraints()


def _restore_files(archive: ZipFile, manifest: dict[str, Any], added: list[str]) -> None:
    entries = [entry for entry in archive.infolist() if entry.filename.startswith(FILES)]
    if len(entries) != manifest["files"]:
        raise ValueError("it lacks files")
    for entry in entries:
        name = entry.filename.removeprefix(FILES)
        if not default_storage.exists(name):
            added.append(name)
            with archive.open(entry) as content:
                default_storage.save(name, File(content))
        elif not _same(name, entry):  # A move to another database finds its own files in place.
            raise InputError(f"The file store already has another file named {name}. Nothing was restored.")


def _same(name: str, entry: ZipInfo) -> bool:
    checksum = 0
    with default_storage.open(name) as file:
        for chunk in file.chunks():
            checksum = zlib.crc32(chunk, checksum)
        return (checksum, file.size) == (entry.CRC, entry.file_size)
