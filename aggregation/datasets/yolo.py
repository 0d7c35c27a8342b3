"""YOLO: a text file for each picture, with a line for each box. Each line is an image.

Ultralytics and Roboflow keep them in `labels`, beside `images`, and name the classes in a YAML file. Darknet, CVAT
and LabelImg keep them beside the pictures, and the classes in a list.
"""

import math
import posixpath
import re
from collections.abc import Sequence
from itertools import islice

import yaml

from aggregation.choices import fold
from aggregation.datasets import splices
from aggregation.datasets.contract import Box, Change, Dataset, Edits, Item
from aggregation.datasets.files import Files, as_key, split_named
from aggregation.errors import InputError
from aggregation.readers.contract import quoted

_LINE = re.compile(r"\ufeff?[ \t]*(\S*)([^\r\n]*)(?:\r\n?|\n|\Z)")
_FIRST_BOX = re.compile(r"[\s\ufeff]*[0-9]+(\.0*(e\+00)?)?([ \t]+[-+.0-9eE]+){4}")
_IMAGES = re.compile(r"(?i)(?<![^/])(jpeg)?images/(?!(.*/)?images/)")
_NAME_LISTS = (".names", ".labels", "classes.txt", "labels.txt", "names.txt")
#: So many files of a data set are looked at to see whether they hold boxes.
_TRIED = 20


class Yolo(Dataset):
    format, unit = "YOLO", "line"

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        #: Folder → the classes that it gives the files in and below it, by number.
        self.names: dict[str, dict[int, str]] = {}
        #: Whether the numbers after a box are keypoints, and not more corners of an outline.
        self.has_keypoints = False
        self._numbers: dict[int, str] = {}

    def edits(self, changes: Sequence[Change]) -> Edits:
        edits = Edits()
        for file, own in self.by_file(changes).items():
            text, encoding = self.files.text(file)
            lines, names = list(_LINE.finditer(text)), self._names_for(file) or self._numbers
            numbers = {fold(name): str(number) for number, name in reversed(names.items())}
            if lacking := [label for _, label in own if fold(label) not in numbers]:
                problem = f"Its list of classes has no {quoted(lacking[0])}. Add that first."
                raise InputError(f"{as_key(file)}: {problem}")
            found = ((lines[item.number - 1].span(1), numbers[fold(label)]) for item, label in own)
            edits.contents[file] = splices.replaced(text, found).encode(encoding)
        return edits

    def read_names(self) -> None:
        """Where a folder has both, its YAML file goes before its list."""
        files = self.files
        for path in files.with_ending(*_NAME_LISTS):
            self.names.setdefault(posixpath.dirname(path), dict(enumerate(map(as_key, files.lines(path)))))
        described = files.with_ending(".yaml", ".yml")
        described.sort(key=lambda path: (path == files.named, "data" in posixpath.basename(path)))
        for path in described:
            try:
                # This loader makes nothing but text, so a class called "no" or "007" stays that.
                content = yaml.load(files.text(path)[0], yaml.BaseLoader)
                if isinstance(content, dict) and isinstance(names := content.get("names"), list | dict):
                    pairs = names.items() if isinstance(names, dict) else enumerate(names)
                    self.names[posixpath.dirname(path)] = {int(n): as_key(name) for n, name in pairs}
                    self.has_keypoints = "kpt_shape" in content
            except (yaml.YAMLError, ValueError, RecursionError, AttributeError) as error:
                cause = " ".join(str(error).split())[:200]
                raise InputError(f"{as_key(path)}: Its classes cannot be read: {cause}.") from None
        for names in self.names.values():
            for name in filter(None, names.values()):
                self.declare(name)

    def add_file(self, file: str, picture: str, split: str) -> None:
        names = self._names_for(file)
        for number, line in enumerate(_LINE.finditer(self.files.text(file)[0]), 1):
            if not line[1] or line[1].startswith("#"):
                continue
            try:
                index, *values = map(float, line[0].lstrip("\ufeff").split())
                if len(values) < 4 or not index.is_integer() or not math.isfinite(sum(values)):
                    raise ValueError
            except ValueError:
                problem = f"{quoted(line[0].strip())} is not a class's number and a box."
                raise InputError(f"{as_key(file)}, line {number}: {problem}") from None
            if names and not names.get(int(index)):
                problem = (
                    f"The class {int(index)} has no name. The list has {len(names):,}, which count from 0."
                )
                raise InputError(f"{as_key(file)}, line {number}: {problem}")
            label = names[int(index)] if names else self._numbers.setdefault(int(index), str(int(index)))
            key = f"{as_key(picture)}#{number}"
            self.add(Item(key, label, picture, split, file, number, self._box(values)))

    def _names_for(self, file: str) -> dict[int, str]:
        """The nearest list above it, or else any."""
        while file := posixpath.dirname(file):
            if file in self.names:
                return self.names[file]
        return self.names.get("") or next(iter(self.names.values()), {})

    def _box(self, values: list[float]) -> Box:
        """Its middle and size, perhaps with a confidence; or the corners of an outline or a turned box."""
        frame = (1.0, 1.0) if max(values[:4]) <= 2 else None
        if len(values) < 6 or len(values) % 2 or self.has_keypoints:
            x, y, across, down = values[0], values[1], abs(values[2]) / 2, abs(values[3]) / 2
            return Box(x - across, y - down, x + across, y + down, frame)
        return Box(min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]), frame)


def read(files: Files) -> Yolo | None:
    if files.named and not files.named.lower().endswith((".yaml", ".yml", ".data", *_NAME_LISTS[:3])):
        return None
    texts = files.with_ending(".txt")
    own = set(texts)
    pictures: dict[str, str] = {}
    for picture in files.pictures:
        beside = posixpath.splitext(picture)[0] + ".txt"
        apart = (_IMAGES.sub(word, beside) for word in ("labels/", "Labels/", "annotations/"))
        if file := next((path for path in (*apart, beside) if path in own), None):
            pictures.setdefault(file, picture)
    filled = (file for file in pictures or texts if files.entry(file).size > 2)
    tried = list(islice(filled, _TRIED))
    if not any(_starts_with_box(files, file) for file in tried):
        return None
    if not pictures:
        raise InputError(
            f"{files.name}: It has YOLO's labels, such as {as_key(tried[-1])}, but not their pictures. "
            "Put those beside them, or in a folder images beside the folder labels."
        )
    dataset = Yolo(files)
    dataset.read_names()
    others = [file for file in texts if file not in pictures]
    listed = _listed_splits(files, others)
    for file, picture in pictures.items():
        dataset.add_file(file, picture, listed.get(picture) or files.split_above(picture))
    for file in others:
        if _starts_with_box(files, file):
            dataset.skip(file, 0, "labels with no picture")
    return dataset


def _starts_with_box(files: Files, file: str) -> bool:
    return bool(_FIRST_BOX.match(files.source(file).head(600).decode(errors="ignore").replace("\0", "")))


def _listed_splits(files: Files, texts: Sequence[str]) -> dict[str, str]:
    """Picture → its split, by lists of pictures such as train.txt."""
    splits: dict[str, str] = {}
    for file in texts:
        if (split := split_named(posixpath.basename(file))) and not _starts_with_box(files, file):
            names = list(filter(None, files.lines(file)))
            splits |= dict.fromkeys(files.locate(names, file).values(), split)
    return splits
