import shutil
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.files import File

from aggregation import InputError
from aggregation.readers import Limits, Mapping, NeedsChoice, open_votes
from aggregation.readers.reading import owner_of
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
        parser.add_argument(
            "--on-merge",
            choices=["merge", "apart", "refuse"],
            help="Where a file's name leads to a synset that has votes, or the file changes many of them: "
            "merge with a warning (the default), make a new synset, or refuse.",
        )
        parser.add_argument(
            "--on-remembered",
            choices=["use", "refuse"],
            help="Where an earlier file with the same header had a mapping: use it (the default), or refuse.",
        )
        parser.add_argument(
            "--on-clash",
            choices=["share", "apart", "refuse"],
            help="Where other synsets have the same keys and pictures for them: share those with a warning "
            "(the default), keep them apart, or refuse.",
        )
        add_mapping_arguments(parser)

    def handle(self, *args: Any, paths: list[Path], kind: str, **options: Any) -> None:
        mapping = mapping_from(options).to_dict()
        if folder := next(filter(Path.is_dir, paths), None):
            raise InputError(f"{folder}: This is a folder. Name the files in it.")
        if kind == Kind.VOTES and len(paths) > 1 and all(map(Path.is_file, paths)):
            _check_workers(paths, mapping)
        with self.project(options["project"], paths) as project:
            for path in paths:
                owner = mapping.get("worker_per_file") and owner_of(path, paths)
                with _opened(path, f"{owner}{path.suffix}" if owner else path.name) as file:
                    self.load(project, file, mapping, kind=kind, reuse_mapping=not options["mapping"])


def _check_workers(paths: list[Path], mapping: dict[str, Any]) -> None:
    """Each file is imported alone, and no one file shows that all have the same lone worker."""
    try:
        list(islice(open_votes(paths, Mapping.from_dict(mapping), limits=Limits.from_environment()), 2))
    except InputError as error:  # Any other comes again with the file's own import.
        if (
            isinstance(error, NeedsChoice)
            and error.candidates == [True, False]
            and error.field != "day_first"
        ):
            raise


@contextmanager
def _opened(path: Path, name: str) -> Iterator[File]:
    with path.open("rb") as stream:
        if stream.seekable():
            yield File(stream, name)
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield File(copy, name)
