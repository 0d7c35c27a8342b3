"""Writing a backup while the server runs."""

import json
import shutil
import time
from collections.abc import Iterable, Iterator
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import FileField, Model
from django.utils import timezone

from aggregation import InputError, __version__
from crowdweb.core.consistency import read_transaction
from crowdweb.server.backup import FILES, FORMAT, MANIFEST, member_of, tables

_TRIES = 10
#: How long a file that a row names is waited for.
_GRACE_SECONDS = 10
#: These hold a file only until its job has read it, and a row names one for as long as it takes to arrive.
_UPLOADS = "uploads/"


def write(output: IO[bytes], allow_missing: bool = False) -> dict[str, Any]:
    """Gives the manifest. It is written last, so that `restore` refuses what a failure leaves in `output`."""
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
        lost = _copy_late_files(missing, list(models.values()), archive)
        if lost and not allow_missing:
            raise InputError(
                f"Stored files are missing ({len(lost):,}), such as {min(lost)}, so no backup was made. Check "
                "CROWDWEB_HOME and CROWDWEB_S3_BUCKET. If they are lost for good, add --allow-missing."
            )
        manifest = {
            "format": FORMAT,
            "version": __version__,
            "created": timezone.now().isoformat(),
            "migrations": sorted(loader.applied_migrations),
            "files": sum(name.startswith(FILES) for name in archive.namelist()),
            "missing": sorted(lost),
            "tables": described,
        }
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return manifest


def _copy_late_files(missing: set[str], models: list[type[Model]], archive: ZipFile) -> set[str]:
    """Gives the files that are lost. A job writes a row before its file, and deletes a file before its row."""
    missing = {name for name in missing if not name.startswith(_UPLOADS)}
    deadline = time.monotonic() + _GRACE_SECONDS
    while missing and time.monotonic() < deadline:
        time.sleep(1)
        left = {name for name in missing.intersection(_file_names(models)) if not _copy(name, archive)}
        if left != missing:
            missing, deadline = left, time.monotonic() + _GRACE_SECONDS
    return missing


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
