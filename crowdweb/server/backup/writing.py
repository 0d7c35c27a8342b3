"""Writing a backup while the server runs."""

import json
import shutil
from collections.abc import Iterable, Iterator
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import FileField, Model
from django.utils import timezone

from aggregation import InputError, __version__
from crowdweb.server.backup import FILES, FORMAT, MANIFEST, member_of, tables
from crowdweb.web.consistency import read_transaction

_TRIES = 10


def write(output: IO[bytes]) -> tuple[dict[str, Any], set[str]]:
    """Gives the manifest, and the names of the files that rows refer to and the store lacks."""
    loader = MigrationLoader(connection)
    if not loader.applied_migrations:
        raise InputError("There is nothing to back up. Check CROWDWEB_HOME and DATABASE_URL.")
    models = tables.as_of(loader, loader.applied_migrations)
    copied: set[str] = set()
    missing: set[str] = set()
    with ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for tries_left in reversed(range(_TRIES)):
            with read_transaction():
                wanted = set(_file_names(models.values())) - copied
                before, missing = missing, {name for name in sorted(wanted) if not _copy(name, archive)}
                copied |= wanted - missing
                # An import may have ended and deleted its upload since. A later moment will show that.
                if missing <= before or not tries_left:
                    described = {table: _write_table(model, archive) for table, model in models.items()}
                    break
        manifest = {
            "format": FORMAT,
            "version": __version__,
            "created": timezone.now().isoformat(),
            "migrations": sorted(loader.applied_migrations),
            "files": len(copied),
            "tables": described,
        }
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return manifest, missing


def _file_names(models: Iterable[type[Model]]) -> Iterator[str]:
    for model in models:
        if names := [field.name for field in tables.columns(model).values() if isinstance(field, FileField)]:
            yield from (
                name for chunk in tables.chunks(model, names, 2000) for row in chunk for name in row if name
            )


def _copy(name: str, archive: ZipFile) -> bool:
    try:
        file = default_storage.open(name)
    except FileNotFoundError:
        return False
    # Stored as they are, since most are pictures.
    entry = ZipInfo(FILES + name, timezone.now().timetuple()[:6])
    with file, archive.open(entry, "w", force_zip64=True) as member:
        shutil.copyfileobj(file, member)
    return True


def _write_table(model: type[Model], archive: ZipFile) -> dict[str, Any]:
    with archive.open(member_of(model._meta.db_table), "w", force_zip64=True) as member:
        rows = tables.write(model, member)
    return {"columns": list(tables.columns(model)), "rows": rows, "last_id": tables.last_id(model)}
