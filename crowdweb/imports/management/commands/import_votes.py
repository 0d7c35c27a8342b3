import shutil
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.core.files import File

from aggregation import InputError
from aggregation.readers import owner_of
from crowdweb.cli.options import add_mapping_arguments, mapping_from
from crowdweb.imports.management.base import ImportCommand
from crowdweb.imports.models import Kind


class Command(ImportCommand):
    help = "Import vote files into a project, as one import. If any is refused, nothing is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "paths", metavar="FILE", nargs="+", type=Path, help="In any format that Crowdweb reads."
        )
        super().add_arguments(parser)
        parser.add_argument(
            "--kind",
            choices=Kind.values,
            default=Kind.VOTES.value,
            help="If not votes: a labelled data set, expert labels, truth to score the runs, or definitions.",
        )
        parser.add_argument(
            "--on-merge",
            choices=["merge", "apart", "refuse"],
            help="Where only a file's name leads to a synset that has votes, or the file changes many of them: "
            "merge, make a new synset, or refuse (the default).",
        )
        parser.add_argument(
            "--on-remembered",
            choices=["use", "refuse"],
            help="Where an earlier file with the same header had a mapping: use its columns, or refuse (the default).",
        )
        parser.add_argument(
            "--on-clash",
            choices=["share", "apart", "refuse"],
            help="Where another synset has pictures for the same keys: they are the same images, they are kept "
            "apart, or refuse (the default).",
        )
        parser.add_argument(
            "--models",
            metavar="WORKER",
            action="append",
            help="A worker who is a model, or ai:* for several.",
        )
        parser.add_argument("--images-of", metavar="SYNSET", help="The votes are about this synset's images.")
        add_mapping_arguments(parser)

    def handle(self, *args: Any, paths: list[Path], kind: str, **options: Any) -> None:
        mapping = mapping_from(options).to_dict()
        if folder := next(filter(Path.is_dir, paths), None):
            raise InputError(f"{folder}: This is a folder. Name the files in it.")
        with self.project(options["project"], paths) as project, ExitStack() as stack:
            # Its folder tells a file from another of the same name.
            names = [f"{owner_of(path, paths) or path.stem}{path.suffix}" for path in paths]
            files = [stack.enter_context(file) for file in map(_opened, paths, names)]
            self.load(project, files, mapping, kind=kind, reuse_mapping=not options["mapping"])


@contextmanager
def _opened(path: Path, name: str) -> Iterator[File]:
    with path.open("rb") as stream:
        if stream.seekable():
            yield File(stream, name)
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield File(copy, name)
