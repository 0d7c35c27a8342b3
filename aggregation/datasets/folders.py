"""Class folders, as torchvision reads them: `cat/1.jpg`, or with splits `train/cat/1.jpg`."""

import itertools
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from aggregation.choices import fold
from aggregation.datasets.contract import Change, Dataset, Edits, Item
from aggregation.datasets.files import Files, as_key, split_in, split_named
from aggregation.errors import InputError
from aggregation.readers.contract import quoted

#: Folders that only say what kind of file they hold.
_VAGUE = re.compile(r"(?i)(jpeg)?images?|imgs?|data|pictures|photos|unlabell?ed")
_NO_FOLDER_NAME = re.compile(r'[/\\:*?"<>|\0-\x1f]|^\.|\.$')


class Layout:
    """Which of the folders above a picture is its class, and which its split."""

    def __init__(self, files: Files) -> None:
        self.files = files
        folders = {posixpath.dirname(path): () for path in files.pictures}
        paths = [tuple(folder.split("/")) if folder else () for folder in folders]
        # A stray picture beside the folders, such as a cover, does not hide the folder around them.
        least = min(map(len, paths), default=0)
        deeper = [path for path in paths if len(path) > least + 1]
        top = _shared(deeper if sum(len(path) == least for path in paths) == 1 and len(deeper) > 1 else paths)
        below: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        for path in paths:
            if len(path) > len(top) and path[: len(top)] == top:
                below[path[len(top)]].append(path[len(top) + 1 :])
        splits = {name for name in below if split_named(name)}
        nested = {name for name, own in below.items() if any(own)}
        has_splits = bool(splits) and (splits == below.keys() or 2 * len(splits & nested) >= len(nested) > 0)
        #: A picture's folder → the depth of its class's folder, and its split.
        self.places: dict[str, tuple[int, str]] = {}
        for name, own in below.items():
            skipped = _said_again(name, own) if has_splits else 0
            for rest in own:
                if not has_splits:
                    self.places["/".join((*top, name, *rest))] = len(top), split_in([*rest[:1], *top[-1:]])
                elif len(rest) > skipped:
                    split = split_named(name) or as_key(name)
                    self.places["/".join((*top, name, *rest))] = len(top) + 1 + skipped, split
        #: A folder that two readings would take for a class, and one below it.
        self.doubt = None if has_splits else _two_levels(below)

    def class_of(self, picture: str) -> str:
        depth, _ = self.places.get(posixpath.dirname(picture), (-1, ""))
        return as_key(picture.split("/")[depth]) if depth >= 0 else ""

    def split_of(self, picture: str) -> str:
        return self.places.get(posixpath.dirname(picture), (-1, ""))[1]

    @property
    def classes(self) -> set[str]:
        return {fold(self.class_of(f"{folder}/")) for folder in self.places}

    def moves(self, changes: Iterable[Change]) -> dict[str, str]:
        """Each picture keeps its name, unless its new folder has that one. Then it gets a number."""
        wanted = {item.picture: label for item, label in changes if item.picture}
        taken = {path.casefold() for path in self.files.paths if path not in wanted}
        spelled = {}
        for folder, (depth, _) in self.places.items():
            parts = folder.split("/")
            spelled["/".join(parts[:depth]), fold(parts[depth])] = parts[depth]
        moves = {}
        for picture, label in sorted(wanted.items()):
            parts, (depth, _) = picture.split("/"), self.places[posixpath.dirname(picture)]
            parts[depth] = spelled.get(("/".join(parts[:depth]), fold(label))) or _folder_name(label)
            stem, extension = posixpath.splitext("/".join(parts))
            names = (f"{stem}-{n}{extension}" if n > 1 else stem + extension for n in itertools.count(1))
            moves[picture] = next(name for name in names if name.casefold() not in taken)
            taken.add(moves[picture].casefold())
        return moves


class Folders(Dataset):
    format = "class folders"
    takes_new_classes = True

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self.layout = Layout(files)

    def edits(self, changes: Sequence[Change]) -> Edits:
        return Edits(moves=self.layout.moves(changes))


def read(files: Files) -> Folders:
    dataset = Folders(files)
    layout = dataset.layout
    if layout.doubt:
        outer, inner = map(quoted, layout.doubt)
        raise InputError(
            f"{files.name}: The classes may be folders such as {outer}, or those in them, such as {inner}. "
            "Add a table with the columns image and label."
        )
    if len([name for name in layout.classes if not _VAGUE.fullmatch(name)]) < 2:
        raise InputError(f"{files.name}: {_why_none(files)}")
    for picture in files.pictures:
        if label := layout.class_of(picture):
            dataset.add(Item(as_key(picture), label, picture, layout.split_of(picture)))
        else:
            dataset.skip(picture, 0, "no label")
    parents = {"/".join(folder.split("/")[:depth]) for folder, (depth, _) in layout.places.items()}
    for parent, name in map(posixpath.split, files.empty_folders):
        if parent in parents and not name.startswith("."):
            dataset.declare(as_key(name))
    return dataset


def _why_none(files: Files) -> str:
    if any(b"<annotation" in files.source(path).head(300) for path in files.with_ending(".xml")[:5]):
        return "Its labels are in XML, as Pascal VOC and CVAT write them. Export it as COCO or YOLO."
    return (
        f"{'There are no labels in it' if files.pictures else 'There are no pictures in it'}. A data set has a "
        "folder for each of two or more classes, a table with the columns image and label, or COCO's or YOLO's files."
    )


def _shared(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(os.path.commonprefix(paths))  # noqa: RUF071


def _said_again(split: str, paths: Sequence[tuple[str, ...]]) -> int:
    """How many folders lie between a split's and its classes', as in train/train/cat and train/images/cat."""

    def is_filler(name: str) -> bool:
        return bool(_VAGUE.fullmatch(name)) or split_named(name) == split_named(split) != ""

    return len(list(itertools.takewhile(is_filler, _shared(paths))))


def _two_levels(below: dict[str, list[tuple[str, ...]]]) -> tuple[str, str] | None:
    """Where every folder has the same few folders in it, as in site1/cat and site2/cat."""
    inner = {frozenset(path[0] if path else "" for path in own) for own in below.values()}
    names = sorted(inner.pop()) if len(inner) == 1 and len(below) > 1 else []
    is_level = len(names) > 1 and all(n and not split_named(n) and not _VAGUE.fullmatch(n) for n in names)
    return (as_key(min(below)), as_key(names[0])) if is_level else None


def _folder_name(label: str) -> str:
    if _NO_FOLDER_NAME.search(label) or len(label.encode()) > 255:
        raise InputError(f"The class {quoted(label)} cannot be a folder's name. Give it a plainer one.")
    return label
