"""What every format of data set gives."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from aggregation.choices import fold
from aggregation.datasets.files import Files, as_key
from aggregation.errors import InputError
from aggregation.readers import Skip
from aggregation.readers.contract import ANSWER_SIZE, quoted


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    #: The picture's width and height in the box's units: 1 by 1 for shares. None if they are its pixels.
    frame: tuple[float, float] | None


class Item(NamedTuple):
    """One image of a data set: a picture, or a box in one."""

    key: str
    label: str
    #: The picture's path, or "" where the data set lacks it.
    picture: str
    #: "train", "validation", "test", another name or "".
    split: str
    #: The file that gives the label, and the row, line or annotation there, from 1.
    file: str = ""
    number: int = 0
    box: Box | None = None


#: An image and its new label.
Change: TypeAlias = tuple[Item, str]


@dataclass
class Edits:
    #: Path → the file's new bytes.
    contents: dict[str, bytes] = field(default_factory=dict)
    #: Path → the file's new path.
    moves: dict[str, str] = field(default_factory=dict)


class Dataset(ABC):
    #: In words, such as "class folders".
    format: str
    #: Whether a label can be written that no image had.
    takes_new_classes = False
    #: What an `Item`'s number counts.
    unit = "row"

    def __init__(self, files: Files) -> None:
        self.files = files
        #: By key.
        self.items: dict[str, Item] = {}
        #: Folded → as first spelled. It includes those that the data set declares and no image has.
        self.classes: dict[str, str] = {}
        #: Key → a table's other columns.
        self.columns: dict[str, dict[str, str]] = {}
        self.skipped: list[Skip] = []
        self._repeats: dict[str, list[Item]] = defaultdict(list)

    def declare(self, label: str) -> str:
        if len(label) > ANSWER_SIZE:
            raise InputError(f"{self.files.name}: The class {quoted(label)} is too long for a name.")
        return self.classes.setdefault(_folded(label), label.strip())

    def add(self, item: Item) -> None:
        item = item._replace(label=self.declare(item.label))
        first = self.items.setdefault(item.key, item)
        if first.label != item.label or first.box != item.box:
            raise InputError(
                f"{self.place(item)}: The image {quoted(item.key)} is {quoted(item.label)} here, and also "
                f"{quoted(first.label)} in {self.place(first)}. A data set gives each image one label."
            )
        if first is not item:
            self._repeats[item.key].append(item)

    def skip(self, file: str, number: int, reason: str, image: str = "") -> None:
        self.skipped.append(Skip(as_key(file), number, reason, as_key(image)))

    def reasons(self) -> str:
        """What was left out, in a sentence."""
        counts = Counter(skip.reason for skip in self.skipped)
        first = {skip.reason: skip for skip in reversed(self.skipped)}
        parts = (f"{why} ({n:,}, such as {first[why].image or first[why].file})" for why, n in counts.items())
        return f"Left out: {'; '.join(parts)}." if counts else ""

    def pictured(self) -> list[Item]:
        return [item for item in self.items.values() if item.picture]

    def place(self, item: Item) -> str:
        return f"{as_key(item.file)}, {self.unit} {item.number}" if item.file else item.key

    def by_file(self, changes: Iterable[Change]) -> dict[str, list[Change]]:
        """An image that is listed twice changes in both places."""
        found = defaultdict(list)
        for item, label in changes:
            for listed in (item, *self._repeats.get(item.key, ())):
                found[listed.file].append((listed, label))
        return found

    @abstractmethod
    def edits(self, changes: Sequence[Change]) -> Edits: ...


_folded = lru_cache(maxsize=4096)(fold)
