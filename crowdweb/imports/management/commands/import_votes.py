import shutil
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.files import File

from aggregation import InputError
from crowdweb.cli.options import add_mapping_arguments, mapping_from
from crowdweb.imports.management.importing import ImportCommand
from crowdweb.imports.models import Kind


class Command(ImportCommand):
    help = "Import vote files into a project, each as one import. It stops at the first that is refused."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "paths", metavar="FILE", nargs="+", type=Path, help="In any format that Crowdweb reads."
        )
        super().add_arguments(parser)
        parser.add_argument(
            "--kind",
            choices=Kind.values,
            default=Kind.VOTES.value,
            help="For other tables than votes: expert labels, truth to score the runs, or definitions.",
        )
        add_mapping_arguments(parser)

    def handle(self, *args: Any, paths: list[Path], kind: str, **options: Any) -> None:
        mapping = mapping_from(options).to_dict()
        if folder := next(filter(Path.is_dir, paths), None):
            raise InputError(f"{folder}: This is a folder. Name the files in it.")
        with self.project(options["project"], paths) as project:
            for path in paths:
                with _opened(path) as file:
                    self.load(project, file, mapping, kind=kind, reuse_mapping=not options["mapping"])


@contextmanager
def _opened(path: Path) -> Iterator[File]:
    with path.open("rb") as stream:
        if stream.seekable():
            yield File(stream, path.name)
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield File(copy, path.name)
