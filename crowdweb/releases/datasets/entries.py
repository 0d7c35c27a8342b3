"""Reading a built training set, a picture at a time."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.models import Part
from crowdweb.runs.label_sets import SOURCES
from crowdweb.synsets.models import Image
from crowdweb.synsets.models.arrays import Table

#: With more classes than this, a picture's probabilities are a list of those that stand out.
MANY_CLASSES = 100
_CHUNK = 512


class Answer(NamedTuple):
    """What one synset says of one of a picture's images."""

    #: The part's id, and the image's row in it.
    part: int
    row: int
    label: str
    accepted: bool
    probability: float


class Entry(NamedTuple):
    image: Image
    label: str
    #: Empty for a picture that is left out.
    split: str
    #: Those that accept it come first, from the likeliest down.
    answers: list[Answer]
    #: By class. Every other class has `rest`.
    probabilities: dict[str, float]
    rest: float
    votes: int
    source: str

    @property
    def labels(self) -> list[str]:
        """Every class that accepts it, the likeliest first."""
        return list(dict.fromkeys([self.label, *(one.label for one in self.answers if one.accepted)]))


def column_types(dataset: Dataset) -> dict[str, Any]:
    """Those of `metadata`, by Arrow's names. A list holds its items' type, and a mapping its fields'."""
    types: dict[str, Any] = {"key": "string", "label": "string", "labels": ["string"]}
    types |= {"probability": "float64", "votes": "int64", "source": "string"}
    types |= dict.fromkeys(dataset.fields, "string")
    if dataset.has_tags:
        del types["label"]
    if len(dataset.classes) <= MANY_CLASSES:
        return types | {"probabilities": dict.fromkeys(dataset.classes, "float64")}
    listed = [{"label": "string", "probability": "float64"}]
    return types | {"probabilities": listed, "other_probability": "float64"}


def metadata(dataset: Dataset, entry: Entry, values: dict[str, str]) -> dict[str, Any]:
    """Each field has one type throughout and is never null, or Hugging Face could not join the splits."""
    classes, shares = dataset.classes, entry.probabilities
    record: dict[str, Any] = {"key": entry.image.key}
    if dataset.has_tags:
        ticked = {answer.label for answer in entry.answers if answer.accepted}
        record["labels"] = [name for name in classes if name in ticked]
        record["probability"] = round(min(max(yes, 1 - yes) for yes in shares.values()), 6)
    else:
        record |= {"label": entry.label, "labels": entry.labels, "probability": shares[entry.label]}
    record |= {"votes": entry.votes, "source": entry.source, **values}
    if len(classes) <= MANY_CLASSES:
        return record | {"probabilities": {name: shares.get(name, entry.rest) for name in classes}}
    listed = [{"label": name, "probability": share} for name, share in shares.items()]
    return record | {"probabilities": listed, "other_probability": entry.rest}


def values(dataset: Dataset) -> Iterator[dict[str, str]]:
    """Each picture's own metadata, by `Dataset.fields`."""
    size, fields = dataset.plan.size("pictures"), dataset.fields
    for start in range(0, size, _CHUNK):
        columns = [dataset.plan.read(f"column_{i}", start, start + _CHUNK) for i in range(len(fields))]
        for row in range(min(_CHUNK, size - start)):
            yield {name: column[row] for name, column in zip(fields, columns, strict=True)}


def read(dataset: Dataset, name: str, start: int = 0, stop: int | None = None) -> Iterator[Entry]:
    """Of the array `pictures` or `conflicts`."""
    stop = dataset.plan.size(name) if stop is None else stop
    for first in range(start, stop, _CHUNK):
        rows = dataset.plan.read(name, first, min(first + _CHUNK, stop))
        ids = np.array(dataset.parts)[rows["part"]]
        parts = Part.objects.select_related("arrays").defer("card").in_bulk(np.unique(ids).tolist())
        for pk in dict.fromkeys(ids.tolist()):
            yield from _of_part(dataset, FrozenLabels(parts[pk]), rows[ids == pk])


def _of_part(dataset: Dataset, label_set: FrozenLabels, rows: Table) -> Iterator[Entry]:
    labels, images = label_set.take(rows["row"]), label_set.images_at(rows["row"])
    answers, classes, splits = _answers(dataset, rows), dataset.classes, [*dataset.split_names, ""]
    votes = labels.votes.tolist()
    for i, (label, split, count) in enumerate(rows[["class", "split", "answer_count"]].tolist()):
        source, said, rest = SOURCES[labels.source[i]], list(islice(answers, count)), 0.0
        if dataset.by_synset:
            shares = {answer.label: answer.probability for answer in reversed(said)}
        elif source == "expert":
            shares = {classes[label]: 1.0}
        else:
            every = labels.probabilities[i]
            rest = float(every.min())
            shares = {classes[c]: float(every[c]) for c in (label, *np.flatnonzero(every > rest))}
        yield Entry(images[i], classes[label], splits[split], said, shares, rest, votes[i], source)


def _answers(dataset: Dataset, rows: Table) -> Iterator[Answer]:
    """Those of these pictures, one after another."""
    spans = rows[["first_answer", "answer_count"]].tolist()
    places = [first + i for first, count in spans for i in range(count)]
    found = dataset.plan.take("answers", places if dataset.plan.size("answers") else [])
    label = "class" if "class" in (found.dtype.names or ()) else "part"
    columns = (found[name].tolist() for name in ("part", "row", label, "accepted", "probability"))
    for part, row, place, accepted, probability in zip(*columns, strict=True):
        yield Answer(dataset.parts[part], row, dataset.classes[place], accepted, probability)
