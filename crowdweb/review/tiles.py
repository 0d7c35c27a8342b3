"""What a gallery shows of each image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aggregation.votes import Ints
from crowdweb.core.paging import Pager
from crowdweb.experts.answers import options_for
from crowdweb.review import history
from crowdweb.review.crosstab import Cell
from crowdweb.runs import outcomes
from crowdweb.runs.label_sets import SOURCES, Labels
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.models import Image, Snapshot, Synset
from crowdweb.synsets.tags.answers import NONE_OF_THESE

#: With more choices than this, a type-ahead takes the place of a button for each.
_BUTTONS = 4
_NAMED = 3
_WORTH_SUGGESTING = 0.05


@dataclass
class Suggestion:
    label: str
    value: str
    probability: float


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
    #: Whether it has just one vote.
    lone: bool
    standing: history.ImageStanding
    first_guess: bool
    cell: Cell | None = None
    #: Another label to offer in its place.
    suggestion: Suggestion | None = None
    #: The split that it came in, where a page is about that.
    split: str = ""

    @property
    def overruled(self) -> bool:
        return bool(self.standing.label) and self.standing.value != self.value


def tiles(synset: Synset, snapshot: Snapshot, labels: Labels, cells: Sequence[Cell] = ()) -> list[Tile]:
    """Tiles for labels over `snapshot`'s choices, set against their `cells` or else against the majority."""
    ids = labels.ids.tolist()
    images, standings = synset.images_by_id(ids), history.standings(synset, ids)
    majority, result = outcomes.majority_of(labels.counts).tolist(), []
    for i, (pk, label) in enumerate(zip(ids, labels.label.tolist(), strict=True)):
        if pk not in images:  # Deleted since an old run saw it.
            continue
        before = labels.choices[majority[i]] if 0 <= majority[i] != label else None
        if cells:
            before = cells[i].before if cells[i].differs else None
        probability = float(labels.probabilities[i, label]) if label >= 0 else np.nan
        tile = Tile(
            image=images[pk],
            label=labels.choices[label] if label >= 0 else "",
            value=str(snapshot.choices[label]["id"]) if label >= 0 else "",
            probability=None if np.isnan(probability) else probability,
            tie=bool(labels.tie[i]),
            before=before,
            votes=tally(labels.choices, labels.counts[i]),
            tied_vote=majority[i] == outcomes.TIED,
            lone=bool(labels.votes[i] == 1),
            standing=standings[pk],
            first_guess=labels.source[i] == SOURCES.index("guess"),
            cell=cells[i] if cells else None,
        )
        result.append(tile)
    if labels.tags:
        tags = dict(zip(ids, zip(labels.tags()[0], labels.votes.tolist(), strict=True), strict=True))
        for tile in result:
            names, answers = tags[tile.image.pk]
            tile.label, tile.value = tile.label and (", ".join(names) or NONE_OF_THESE), tile.standing.value
            tile.votes = f"{answers:,}" if answers else ""
    return result


def page(final: FinalLabels, rows: Ints, pager: Pager) -> dict[str, Any]:
    """The context of `review/_gallery.html` and `_pager.html`."""
    labels = final.take(rows[pager.start : pager.stop])
    return {"tiles": tiles(final.synset, final.snapshot, labels), "pager": pager}


def suggest(shown: Sequence[Tile], snapshot: Snapshot, labels: Labels) -> None:
    """Give each tile the likeliest of the other choices, unless that has hardly a chance."""
    others = np.nan_to_num(labels.probabilities)
    others[np.arange(len(others)), labels.label] = 0
    by_id = dict(zip(labels.ids.tolist(), others, strict=True))
    for tile in shown:
        if (chances := by_id[tile.image.pk]).max() >= _WORTH_SUGGESTING:
            choice = snapshot.choices[chances.argmax()]
            tile.suggestion = Suggestion(choice["name"], str(choice["id"]), float(chances.max()))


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
    options, choices = options_for(synset), len(synset.current.choices)
    buttons = options[:choices] if choices <= _BUTTONS else []
    return {
        "synset": synset,
        "options": options,
        "buttons": buttons,
        "picked": [] if buttons else [vars(option) for option in options[:choices]],
        "defined": [option for option in options if buttons and option.definition],
    }
