import zipfile
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

from django.core.files import File

from aggregation import InputError, pixels
from aggregation.readers import Limits
from crowdweb.imports import uploads
from crowdweb.imports.management.base import ImportCommand
from crowdweb.imports.models import Kind

#: The path to match images by, and the file.
Member: TypeAlias = tuple[str, Path]


class Command(ImportCommand):
    help = "Import pictures from ZIP files, folders or single files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "paths", metavar="PATH", nargs="+", type=Path, help="A ZIP, a folder or a picture."
        )
        super().add_arguments(parser)
        parser.add_argument(
            "--synset", help="The synset that the pictures are for. By default, the one whose keys they fit."
        )
        parser.add_argument(
            "--on-clash",
            choices=["share", "apart", "refuse"],
            help="Where they fit several synsets, or images that have other pictures: they are the same images, "
            "they wait for other votes, or refuse (the default).",
        )

    def handle(self, *args: Any, paths: list[Path], **options: Any) -> None:
        mapping = {name: options[name] for name in ("synset", "on_clash") if options[name]}
        zips = [path for path in paths if path.is_file() and zipfile.is_zipfile(path)]
        loose = [path for path in paths if path not in zips]
        members = [member for path in loose for member in _pictures_in(path)]
        with self.project(options["project"], paths) as project:
            for path in zips:
                with path.open("rb") as stream:
                    self.load(project, [File(stream, path.name)], mapping, kind=Kind.PICTURES)
            for part in _parts(members):
                name = loose[0].resolve().name if len(loose) == 1 else f"{len(part):,} pictures"
                with uploads.bundle(name, _streams(part)) as bundle:
                    self.load(project, [bundle], mapping, kind=Kind.PICTURES)


def _pictures_in(path: Path) -> list[Member]:
    if not path.is_dir():
        # Its folder may tell two pictures apart. Those further up are no business of the project.
        found = [("/".join(path.resolve().parts[1:][-2:]), path)]
    else:
        files = sorted(file for file in path.rglob("*") if file.is_file())
        found = [((path.resolve().name / file.relative_to(path)).as_posix(), file) for file in files]
        found = [(name.lstrip("."), file) for name, file in found if not pixels.is_litter(name.lstrip("."))]
    members = []
    for name, file in found:
        with file.open("rb") as stream:
            if pixels.is_picture(name, stream):
                members.append((name, file))
    if not members:
        problem = "There are no pictures in it." if path.is_dir() else "It is no picture or ZIP."
        raise InputError(f"{path}: {problem}")
    return members


def _parts(members: list[Member]) -> Iterator[list[Member]]:
    """A folder may be larger than one upload."""
    part: list[Member] = []
    limits, size = Limits.from_environment(), 0
    for name, file in members:
        packed = file.stat().st_size + 8 * len(name) + 256
        if part and (size + packed > limits.file_bytes or len(part) == limits.zip_files):
            yield part
            part, size = [], 0
        part.append((name, file))
        size += packed
    if part:
        yield part


def _streams(members: list[Member]) -> Iterator[tuple[str, IO[bytes]]]:
    for name, file in members:
        with file.open("rb") as stream:
            yield name, stream
