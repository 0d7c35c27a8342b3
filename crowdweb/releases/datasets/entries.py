"""Reading a built training set, a picture at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.models import Part
from crowdweb.runs.labels import SOURCES
from crowdweb.synsets.models import Image
from crowdweb.synsets.models.arrays import Table

#: With more classes than this, a picture's probabilities are a list of those that stand out.
MANY_CLASSES = 100
_CHUNK = 512


class Answer(NamedTuple):
    """What one synset says of one of a picture's images."""

    #: A place among the training set's parts, and the image's row in that part.
    part: int
    row: int
    label: int
    accepted: bool
    probability: float


@dataclass
class Entry:
    image: Image
    #: Places among the classes and the splits.
    label: int
    split: int
    #: Those that accept it come first, from the likeliest down.
    answers: list[Answer]
    #: By class. Every other class has `rest`.
    probabilities: dict[int, float]
    rest: float
    votes: int
    source: str
    #: Its metadata, by `Dataset.fields`.
    values: dict[str, str] = field(default_factory=dict)

    @property
    def labels(self) -> list[int]:
        """Every class that accepts it, the likeliest first."""
        return list(
            dict.fromkeys([self.label, *(answer.label for answer in self.answers if answer.accepted)])
        )

    def metadata(self, dataset: Dataset) -> dict[str, Any]:
        """Each field has one type throughout and is never null, or Hugging Face could not join the splits."""
        classes = dataset.classes
        record = {
            "key": self.image.key,
            "label": classes[self.label],
            "labels": [classes[i] for i in self.labels],
            "probability": self.probabilities[self.label],
            "votes": self.votes,
            "source": self.source,
            **self.values,
        }
        if dataset.has_tags:
            del record["label"]
            record["labels"] = [
                classes[i] for i in sorted({one.label for one in self.answers if one.accepted})
            ]
            record["probability"] = round(min(max(yes, 1 - yes) for yes in self.probabilities.values()), 6)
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
        fields = dataset.fields if name == "pictures" else []
        texts = {
            to: dataset.plan.read(f"column_{i}", first, first + len(rows)) for i, to in enumerate(fields)
        }
        found = (_of_part(dataset, parts[dataset.parts[i]], rows[rows["part"] == i]) for i in places)
        for row, entry in enumerate(chain.from_iterable(found)):
            entry.values = {to: own[row] for to, own in texts.items()}
            yield entry


def _of_part(dataset: Dataset, part: Part, rows: Table) -> Iterator[Entry]:
    label_set = FrozenLabels(part)
    labels, images = label_set.take(rows["row"]), label_set.images_at(rows["row"])
    spans = [range(first, first + count) for first, count in rows[["first_answer", "answer_count"]].tolist()]
    answers = _answers(dataset, [i for span in spans for i in span])
    for i, (label, split, votes) in enumerate(
        zip(rows["class"].tolist(), rows["split"].tolist(), labels.votes.tolist(), strict=True)
    ):
        source, said, rest = SOURCES[labels.source[i]], list(islice(answers, len(spans[i]))), 0.0
        if dataset.by_synset:
            probabilities = {answer.label: answer.probability for answer in reversed(said)}
        elif source == "expert":
            probabilities = {label: 1.0}
        else:
            shares = labels.probabilities[i]
            rest = float(shares.min())
            probabilities = {c: float(shares[c]) for c in (label, *np.flatnonzero(shares > rest).tolist())}
        yield Entry(images[i], label, split, said, probabilities, rest, votes, source)


def _answers(dataset: Dataset, places: list[int]) -> Iterator[Answer]:
    found = dataset.plan.take("answers", places if dataset.plan.size("answers") else [])
    label = "class" if "class" in (found.dtype.names or ()) else "part"
    return map(Answer, *(found[name].tolist() for name in ("part", "row", label, "accepted", "probability")))
