"""What a gallery shows of each image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aggregation.votes import Ints
from crowdweb.experts import experts
from crowdweb.review import judging
from crowdweb.review.crosstab import Cell
from crowdweb.runs import outcomes
from crowdweb.runs.labels import SOURCES, Labels
from crowdweb.synsets.models import Image, Snapshot, Synset

#: With more choices than this, a type-ahead takes the place of a button for each.
_BUTTONS = 4
_NAMED = 3


@dataclass
class Tile:
    image: Image
    #: Empty for an image with no label.
    label: str
    #: The label's `Option.value`, to confirm it by.
    value: str
    #: None for a label that is an expert's.
    probability: float | None
    tie: bool
    #: The label that this one is set against, where they differ.
    before: str | None
    #: Such as "7 yes, 3 no". Empty for an image with no vote.
    votes: str
    tied_vote: bool
    standing: judging.Standing
    first_guess: bool
    cell: Cell | None = None

    @property
    def overruled(self) -> bool:
        return bool(self.standing.label) and self.standing.value != self.value


def tiles(synset: Synset, snapshot: Snapshot, labels: Labels, cells: Sequence[Cell] = ()) -> list[Tile]:
    """Tiles for labels over `snapshot`'s choices, set against their `cells` or else against the majority."""
    ids = labels.ids.tolist()
    images, standings = synset.images_by_id(ids), judging.standings(synset, ids)
    majority, result = outcomes.majority_of(labels.counts).tolist(), []
    for i, (pk, label) in enumerate(zip(ids, labels.label.tolist(), strict=True)):
        before = labels.choices[majority[i]] if 0 <= majority[i] != label else None
        if cells:
            before = cells[i].before if cells[i].differs else None
        if pk not in images:  # Deleted since an old run saw it.
            continue
        probability = float(labels.probabilities[i, label]) if label >= 0 else np.nan
        result.append(
            Tile(
                image=images[pk],
                label=labels.choices[label] if label >= 0 else "",
                value=str(snapshot.choices[label]["id"]) if label >= 0 else "",
                probability=None if np.isnan(probability) else probability,
                tie=bool(labels.tie[i]),
                before=before,
                votes=tally(labels.choices, labels.counts[i]),
                tied_vote=majority[i] == outcomes.TIED,
                standing=standings[pk],
                first_guess=labels.source[i] == SOURCES.index("guess"),
                cell=cells[i] if cells else None,
            )
        )
    return result


def tally(choices: Sequence[str], counts: Ints | Sequence[int]) -> str:
    """The commonest choices with their counts, in words."""
    sizes = np.asarray(counts)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    # "2 1, 1 0" would be a riddle.
    numeric = any(choices[i].lstrip("+-")[:1].isdigit() for i in order)
    form = "{:,}\u00a0for\u00a0“{}”" if numeric else "{:,}\u00a0{}"
    parts = [form.format(sizes[i], choices[i]) for i in order[:_NAMED]]
    if len(order) > _NAMED:
        parts.append(f"{sizes[order[_NAMED:]].sum():,} other")
    return ", ".join(parts)


def controls(synset: Synset) -> dict[str, Any]:
    """The context of `review/_toolbar.html` and of the tiles' buttons."""
    options, choices = experts.options(synset), len(synset.current.choices)
    return {
        "options": options,
        "buttons": options[:choices] if choices <= _BUTTONS else [],
        "picked": [vars(option) for option in options[:choices]] if choices > _BUTTONS else [],
        "defined": [option for option in options if option.definition] if choices <= _BUTTONS else [],
    }
