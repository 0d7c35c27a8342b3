"""The map of a synset: its dots, its legend, its regions, and the images in one of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aggregation.votes import UNLABELLED, Bools, Ints
from crowdweb.review import doubts
from crowdweb.review.likeness.finder import MOST_DOUBT, NO_LABEL, Finder
from crowdweb.review.likeness.models import SCALE
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image

#: So many labels get a colour. The next two colours are for the other labels and for none.
COLOURS = 10
#: The pictures that are drawn on the map stand for the cells of a grid with so many a side.
PICTURES = 11
_ROWS, _COLUMNS = ("Top", "Upper", "Lower", "Bottom"), ("far left", "left", "right", "far right")
#: A label counts as doubtful below this probability.
SURE = 0.8


class Box(NamedTuple):
    """In thousandths of the map's side, from its top left."""

    left: int = 0
    top: int = 0
    right: int = 1000
    bottom: int = 1000

    @classmethod
    def parse(cls, text: str) -> "Box | None":
        parts = text.split(",")
        if len(parts) != 4 or not all(part.isascii() and part.isdigit() and len(part) < 5 for part in parts):
            return None
        box = cls(*(min(int(part), 1000) for part in parts))
        return box if box.left < box.right and box.top < box.bottom else None

    def __str__(self) -> str:
        return ",".join(map(str, self))

    def square(self) -> "Box":
        """The least square around it that lies on the map."""
        side = max(self.right - self.left, self.bottom - self.top)
        left = min(max((self.left + self.right - side) // 2, 0), 1000 - side)
        top = min(max((self.top + self.bottom - side) // 2, 0), 1000 - side)
        return Box(left, top, left + side, top + side)


@dataclass
class Entry:
    """A line of the legend."""

    name: str
    colour: int
    images: int
    #: The `Choice` id, for a label with a colour of its own.
    choice: int | None = None


@dataclass
class Region:
    name: str
    box: Box
    images: int
    #: The commonest label and its share; "" where no image has one.
    label: str
    share: float
    doubtful: int


@dataclass
class Pin:
    """A picture on the map, at shares of the view's side."""

    image: Image
    x: float
    y: float
    colour: int
    doubt: float


class Atlas:
    """With the `Choice` id `label`, it shows only the images that have that label."""

    def __init__(self, finder: Finder, label: int | None = None) -> None:
        self.synset, self.choices = finder.synset, finder.synset.current.choices
        places = finder.arrays.read("places")
        rows = self.synset.current.image_rows(places["id"])
        self.places, self.rows = places[rows >= 0], rows[rows >= 0]
        self.x, self.y = (self.places[axis] * (1000 / SCALE) for axis in "xy")
        labels = finder.labels[self.rows]
        self.label, self.doubt = labels["label"], labels["doubt"]
        counts = np.bincount(self.label + 1, minlength=len(self.choices) + 1)[1:]
        # In the choices' order, so that colours stay put while labels change.
        coloured = np.sort(np.argsort(-counts, kind="stable")[:COLOURS])
        colours = np.full(len(self.choices) + 1, COLOURS, dtype=np.uint8)
        colours[coloured], colours[UNLABELLED] = np.arange(len(coloured)), COLOURS + 1
        self.colour = colours[self.label]
        self.legend = self._legend([self.choices[place] for place in coloured])
        self.only = next((entry for entry in self.legend if entry.choice and entry.choice == label), None)
        #: What decides which images a region holds: their places, and the run's labels if only one is shown.
        self.layout = str(finder.arrays.pk)
        if self.only:
            self.layout += f"-{self.only.choice}-{finder.final.run and finder.final.run.pk}"

    def dots(self) -> bytes:
        """For map.js: all x and then all y as 16 bits, then all colours and all doubts as bytes.

        The most doubtful come last, and so are drawn on top.
        """
        order = np.argsort(np.where(self.doubt == NO_LABEL, -1, self.doubt.astype(np.int16)), kind="stable")
        columns = (self.places["x"], self.places["y"], self.colour, self.doubt)
        return b"".join(column[order].tobytes() for column in columns)

    def _legend(self, named: list[dict[str, Any]]) -> list[Entry]:
        sizes = np.bincount(self.colour, minlength=COLOURS + 2).tolist()
        entries = [Entry(one["name"], colour, sizes[colour], one["id"]) for colour, one in enumerate(named)]
        entries += [Entry("Other labels", COLOURS, sizes[-2]), Entry("No label", COLOURS + 1, sizes[-1])]
        return [entry for entry in entries if entry.images]

    def inside(self, box: Box) -> Bools:
        found = (box.left <= self.x) & (self.x < box.right) & (box.top <= self.y) & (self.y < box.bottom)
        return found & (self.colour == self.only.colour) if self.only else found

    def most_doubtful(self, box: Box, run: Run | None) -> tuple[Ints, Ints]:
        """Rows in the order of the run's review queue, and their positions for paging."""
        chosen = self.inside(box)
        positions = doubts.positions(run, self.places["id"][chosen])
        order = np.argsort(positions)
        return self.rows[chosen][order], positions[order]

    def summary(self, box: Box, name: str = "") -> Region:
        chosen = self.inside(box)
        label, doubt = self.label[chosen], self.doubt[chosen]
        counts = np.bincount(label[label != UNLABELLED], minlength=1)
        commonest = self.choices[counts.argmax()]["name"] if counts.any() else ""
        doubtful = np.count_nonzero((doubt > round((1 - SURE) * MOST_DOUBT)) & (doubt != NO_LABEL))
        return Region(name, box, len(label), commonest, counts.max() / max(len(label), 1), int(doubtful))

    def regions(self, view: Box) -> list[Region]:
        """The parts of the view that hold images, in reading order."""
        across = np.linspace(view.left, view.right, len(_COLUMNS) + 1).round().astype(int).tolist()
        down = np.linspace(view.top, view.bottom, len(_ROWS) + 1).round().astype(int).tolist()
        regions = (
            self.summary(Box(across[i], down[j], across[i + 1], down[j + 1]), f"{row}, {column}")
            for j, row in enumerate(_ROWS)
            for i, column in enumerate(_COLUMNS)
        )
        return [region for region in regions if region.images]

    def pins(self, view: Box) -> list[Pin]:
        """In each cell of a grid, the image nearest to its middle."""
        shown = np.flatnonzero(self.inside(view))
        at = (np.array([self.x[shown], self.y[shown]]) - [[view.left], [view.top]]) / (view.right - view.left)
        cell = (at * PICTURES).astype(int)
        middle = (cell + 0.5) / PICTURES
        order = np.argsort(np.abs(at - middle).sum(axis=0), kind="stable")
        first = order[np.unique((cell[1] * PICTURES + cell[0])[order], return_index=True)[1]]
        ids = self.places["id"][shown[first]].tolist()
        images = self.synset.images_by_id(ids)
        return [
            Pin(images[pk], x, y, int(self.colour[place]), _doubt_share(int(self.doubt[place])))
            for pk, place, (x, y) in zip(ids, shown[first], middle[:, first].T.tolist(), strict=True)
            if pk in images and images[pk].src
        ]


def _doubt_share(doubt: int) -> float:
    """How far along the colour scale a doubt is. The scale ends at even odds; map.js has the same."""
    return 0 if doubt == NO_LABEL else min(1, 2 * doubt / MOST_DOUBT)
