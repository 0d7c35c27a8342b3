"""A data set again, with other labels for some images: every file as it was but for those, and `changes.csv`."""

import csv
import io
import itertools
import posixpath
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from aggregation.choices import fold
from aggregation.datasets.contract import Change, Dataset
from aggregation.datasets.files import as_key
from aggregation.errors import InputError
from aggregation.readers.chunks import escape
from aggregation.readers.containers import Source

CHANGES = "changes.csv"
#: It is a table of `image` and `label`, so it can make the same changes again.
_HEADER = ("image", "label", "was", "file")


class Rewrite:
    """Whatever can be refused is refused here, before any file is written."""

    def __init__(self, dataset: Dataset, changes: Sequence[Change]) -> None:
        self.dataset = dataset
        differing = (change for change in changes if fold(change[0].label) != fold(change[1]))
        self.changes = sorted(differing, key=lambda change: change[0].key)
        self.edits = dataset.edits(self.changes)

    @property
    def renamed(self) -> list[str]:
        """The new paths of the pictures whose name was taken in their new folder."""
        moves = self.edits.moves
        return [new for old, new in moves.items() if posixpath.basename(old) != posixpath.basename(new)]

    @property
    def empty_folders(self) -> list[str]:
        """A class that loses its last picture keeps its folder, or loaders would number the others anew."""
        files, moves = self.dataset.files, self.edits.moves
        filled = {posixpath.dirname(moves.get(path, path)) for path in self._paths()}
        left = {*map(posixpath.dirname, moves), *(() if files.named else files.empty_folders)}
        return sorted(left - filled)

    def files(self) -> Iterator[tuple[str, bytes | Source]]:
        """Each path, with new bytes or with the file that has them."""
        files, paths = self.dataset.files, self._paths()
        for path in paths:
            content = self.edits.contents.get(path) or files.source(path)
            if path.casefold() != CHANGES:
                yield self.edits.moves.get(path, path), content
            elif files.read(path) != _table([]):
                # The record of an earlier round.
                names = (f"changes-{number}.csv" for number in itertools.count(1))
                yield next(name for name in names if name not in paths), content
        moves = self.edits.moves
        rows = [
            (item.key, label, item.label, as_key(moves.get(item.picture) or item.file))
            for item, label in self.changes
        ]
        yield CHANGES, _table(rows)

    def save(self, folder: Path) -> None:
        """The folder appears whole or not at all."""
        target, root = folder.resolve(), self.dataset.files.root
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{folder}: It exists already. Name a new folder, or an empty one.")
        if root and self._is_whole_folder and target.is_relative_to(root.resolve()):
            problem = "It lies in the data set, which is never changed. Name a folder outside."
            raise InputError(f"{folder}: {problem}")
        draft = target.with_name(f".{target.name[:50]}-{secrets.token_hex(4)}.part")
        draft.mkdir(parents=True)
        try:
            for path, content in self.files():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                with (draft / path).open("xb") as copy:
                    copy.writelines([content] if isinstance(content, bytes) else blocks(content))
            for path in self.empty_folders:
                (draft / path).mkdir(parents=True, exist_ok=True)
            draft.replace(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    @property
    def _is_whole_folder(self) -> bool:
        """A file of labels that was named alone brings only its pictures, and not all that lies around it."""
        named = self.dataset.files.named
        return not named or any(item.file != named for item in self.dataset.items.values())

    def _paths(self) -> list[str]:
        files = self.dataset.files
        return files.paths if self._is_whole_folder else sorted({files.named, *files.located})


def blocks(source: Source) -> Iterator[bytes]:
    with source.open() as stream:
        while block := stream.read(2**20):
            yield block


def _table(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_HEADER, *(map(escape, row) for row in rows)])
    return text.getvalue().encode()
