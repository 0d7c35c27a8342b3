import os
import sys
import tempfile
import zipfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from aggregation import InputError
from crowdweb.server.backup import MANIFEST, describe, writing
from crowdweb.server.command import ServerCommand, refuse_newer_database


class Command(ServerCommand):
    help = "Write the database and the stored files to one archive. The server may keep running."
    requires_system_checks = ["models"]  # The others import every view, which takes a third of the start.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", help="Where to write it; - for standard output. An older backup is replaced."
        )
        parser.add_argument(
            "--allow-missing", action="store_true", help="Go on without stored files that are lost for good."
        )

    def handle(self, *args: Any, file: str, allow_missing: bool, **options: Any) -> None:
        refuse_newer_database()
        if file == "-":
            manifest = writing.write(sys.stdout.buffer, allow_missing)
        else:
            manifest = _write_file(Path(file), allow_missing)
        print(f"Backed up {describe(manifest)}.", file=sys.stderr)


def _write_file(path: Path, allow_missing: bool) -> dict[str, Any]:
    """The archive gets its name only once it is whole. Only its owner can read it."""
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_backup(path))):
        raise InputError(f"{path} exists and is not a backup. Give another name.")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".crowdweb-backup-")
    try:
        with os.fdopen(descriptor, "wb") as output:
            written = writing.write(output, allow_missing)
            output.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return written


def _is_backup(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist() and b'"migrations"' in archive.read(MANIFEST)
    except zipfile.BadZipFile:
        return False
