"""Reading a built training set, a picture at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdweb.datasets.models import Dataset
from crowdweb.releases.models import Part
from crowdweb.releases.sheets import FrozenSheet
from crowdweb.runs.labels import SOURCES
from crowdweb.synsets.models import Image
from crowdweb.synsets.models.arrays import Table

#: With more classes than this, a picture's probabilities are a list of those that stand out.
MANY_CLASSES = 100
_CHUNK = 512


@dataclass
class Entry:
    image: Image
    #: Places among the classes and the splits.
    label: int
    split: int
    #: Every class that accepts it, the likeliest first, with the picture's row in that class's part.
    labels: dict[int, int]
    #: By class. Every other class has `rest`.
    probabilities: dict[int, float]
    rest: float
    votes: int
    source: str

    def metadata(self, classes: list[str]) -> dict[str, Any]:
        """Each field has one type throughout and is never null, or Hugging Face could not join the splits."""
        record = {
            "key": self.image.key,
            "label": classes[self.label],
            "labels": [classes[i] for i in self.labels],
            "probability": self.probabilities[self.label],
            "votes": self.votes,
            "source": self.source,
        }
        if len(classes) <= MANY_CLASSES:
            every = {name: self.probabilities.get(i, self.rest) for i, name in enumerate(classes)}
            return record | {"probabilities": every}
        listed = [{"label": classes[i], "probability": share} for i, share in self.probabilities.items()]
        return record | {"probabilities": listed, "other_probability": self.rest}


def read(dataset: Dataset, name: str, start: int = 0, stop: int | None = None) -> Iterator[Entry]:
    """Of the array `pictures` or `conflicts`."""
    stop = dataset.plan.size(name) if stop is None else stop
    for first in range(start, stop, _CHUNK):
        rows = dataset.plan.read(name, first, min(first + _CHUNK, stop))
        places = np.unique(rows["part"]).tolist()
        parts = (
            Part.objects.select_related("arrays").defer("card").in_bulk([dataset.parts[i] for i in places])
        )
        for place in places:
            yield from _of_part(dataset, parts[dataset.parts[place]], rows[rows["part"] == place])


def _of_part(dataset: Dataset, part: Part, rows: Table) -> Iterator[Entry]:
    sheet = FrozenSheet(part)
    labels, images = sheet.take(rows["row"]), sheet.images_at(rows["row"])
    spans = [range(first, first + count) for first, count in rows[["first_answer", "answer_count"]].tolist()]
    answers = iter(
        dataset.plan.take("answers", [i for span in spans for i in span]).tolist()
        if dataset.by_synset
        else []
    )
    for i, (label, split, votes) in enumerate(
        zip(rows["class"].tolist(), rows["split"].tolist(), labels.votes.tolist(), strict=True)
    ):
        source, accepted, rest = SOURCES[labels.source[i]], {label: int(rows["row"][i])}, 0.0
        if dataset.by_synset:
            said = [next(answers) for _ in spans[i]]
            accepted = {synset: row for synset, row, yes, _ in said if yes}
            probabilities = {synset: share for synset, _, _, share in said}
        elif source == "expert":
            probabilities = {label: 1.0}
        else:
            shares = labels.probabilities[i]
            rest = float(shares.min())
            probabilities = {c: float(shares[c]) for c in (label, *np.flatnonzero(shares > rest).tolist())}
        yield Entry(images[i], label, split, accepted, probabilities, rest, votes, source)
