import shutil
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from crowdweb.server.backup import describe, restoring
from crowdweb.server.command import ServerCommand, refuse_newer_database


class Command(ServerCommand):
    help = "Load a backup into an empty installation, on either database. Start the server afterwards."
    requires_system_checks = ["models"]  # The others import every view, which takes a third of the start.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="Made by `crowdweb backup`; - for standard input.")

    def handle(self, *args: Any, file: str, **options: Any) -> None:
        with tempfile.TemporaryFile() if file == "-" else Path(file).open("rb") as source:
            if file == "-":  # A ZIP file's index is at its end.
                shutil.copyfileobj(sys.stdin.buffer, source)
            refuse_newer_database()
            manifest = restoring.restore(source)
        print(f"Restored {describe(manifest)}, as of {manifest['created'][:19]} UTC.", file=sys.stderr)
