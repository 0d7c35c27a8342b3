"""The votes that counted in a synset at one moment, as arrays."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from django.db import models
from numpy.typing import ArrayLike

from aggregation import InputError
from aggregation.choices import fold
from aggregation.quality import GIVEN
from aggregation.votes import Bools, Ints, Votes
from crowdweb.synsets.models.arrays import Arrays, Table
from crowdweb.synsets.models.images import Image

_KEYS_AT_ONCE = 65_536


class Snapshot(models.Model):
    """Never changes, so runs and pages read it without locks and without touching the vote table.

    An image's or worker's *row* is its place in key order. The arrays:

    - `images`: id, majority (-1 with no vote), tie, counts (per choice), first_vote (row in `votes`);
      `image_keys`; `image_index`
    - `unvoted`, if there are any: the rows of the images with no vote
    - `workers`: id, votes; `worker_keys`; `worker_index`
    - `votes`: image and worker (rows), choice, time, slot, position, seconds; sorted by image and worker
    - for a question of tags, as `aggregation.tags.Answers` has them: `ticks` (answer, tag), `forms` (flat),
      `form`, and the rows that are `most_split`
    """

    synset = models.ForeignKey("synsets.Synset", models.CASCADE, related_name="snapshots")
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")
    #: Of the content, to tell when a change changed nothing.
    digest = models.CharField(max_length=64)
    #: In order: {"id", "name", "merged": ids of choices merged into it, "votes", "images": those it wins}.
    choices = models.JSONField()
    image_count = models.PositiveIntegerField()
    worker_count = models.PositiveIntegerField()
    vote_count = models.PositiveBigIntegerField()
    #: Images whose votes are not unanimous.
    contested_count = models.PositiveIntegerField()
    #: Images that have no vote yet.
    unvoted_count = models.PositiveIntegerField(default=0)
    #: Of the workers. `agreement` and `alpha` leave them out.
    model_count = models.PositiveIntegerField(default=0, db_default=0)
    timed = models.BooleanField()
    agreement = models.FloatField()
    alpha = models.FloatField(null=True)
    alpha_reason = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.vote_count:,} votes"

    @property
    def solo(self) -> bool:
        """Whether there are images to sort into choices, and no crowd: only experts and the model label them."""
        has_choices = len(self.choices) > 1 and "of_tag" not in self.choices[0]
        return has_choices and self.image_count > 0 and not self.vote_count

    @property
    def as_given(self) -> bool:
        """Whether its only votes are the labels that a data set came with."""
        return self.worker_count == 1 and self.arrays.read("worker_keys")[0] == GIVEN

    @property
    def tag_ids(self) -> list[int]:
        """Of a question of tags, their synsets in order."""
        return self.choices[0].get("tags", []) if self.choices else []

    @property
    def choice_names(self) -> list[str]:
        return [choice["name"] for choice in self.choices]

    @property
    def choice_index(self) -> dict[int, int]:
        """A `Choice` id → its place among the choices. Merged ones share a place; ignored ones have none."""
        return {pk: i for i, choice in enumerate(self.choices) for pk in (choice["id"], *choice["merged"])}

    def choice_places(self, older: "Snapshot") -> Ints:
        """Where each of an older snapshot's choices is among these, or -1. One more -1 serves the choice -1."""
        index = self.choice_index
        return np.array([*(index.get(choice["id"], -1) for choice in older.choices), -1])

    def image_ids(self, rows: ArrayLike) -> Ints:
        return self.arrays.take("images", rows)["id"]

    def image_rows(self, image_ids: ArrayLike) -> Ints:
        """Each image's row, or -1 where it is not here."""
        return self.arrays.find("image_index", image_ids)

    def image_mask(self, image_ids: Iterable[int]) -> Bools:
        """Whether each row is one of these images."""
        return np.isin(np.arange(self.image_count), self.image_rows(list(image_ids)))

    def rows(self, unvoted: bool = False, search: str = "") -> Sequence[int]:
        """Ascending: all, or those with no vote, or those whose key holds `search`."""
        found: Sequence[int] = range(self.image_count)
        if unvoted:
            found = self.arrays.read("unvoted").tolist() if self.unvoted_count else []
        if search:
            wanted, hits = fold(search), set()
            for start in range(0, self.image_count, _KEYS_AT_ONCE):
                keys = self.arrays.read("image_keys", start, start + _KEYS_AT_ONCE)
                hits |= {row for row, key in enumerate(keys, start) if wanted in fold(key)}
            found = sorted(hits.intersection(found) if unvoted else hits)
        return found

    def cursor_of(self, row: int) -> int:
        """A page in key order starts at an image's id. A row would slip when images come or go between pages."""
        return int(self.image_ids([row])[0])

    def row_of(self, cursor: int) -> int:
        """The row of that image or, if it has left the synset, of the one that follows it."""
        if (row := int(self.image_rows([cursor])[0])) >= 0:
            return row
        if (image := Image.objects.filter(image_set__synsets=self.synset_id, pk=cursor).first()) is None:
            raise InputError("cursor: It names no image of this synset. Start again from the first page.")
        return bisect_left(self.rows(), image.key, key=lambda row: self.arrays.take("image_keys", [row])[0])

    def worker_rows(self, worker_ids: ArrayLike) -> Ints:
        return self.arrays.find("worker_index", worker_ids)

    def load(self) -> Votes:
        """Everything, for a method to run on. Pages read single rows from `arrays` instead."""
        votes = self.arrays.read("votes")
        columns: dict[str, Any] = {name: votes[name].copy() for name in ("image", "worker", "choice", "slot")}
        return Votes(
            images=self.arrays.read("image_keys").tolist(),
            workers=self.arrays.read("worker_keys").tolist(),
            choices=tuple(self.choice_names),
            time=_if_known(votes["time"]),
            seconds=_if_known(votes["seconds"]),
            position=votes["position"].copy(),
            **columns,
        )


def _if_known(column: Table) -> Table | None:
    return None if np.isnan(column).all() else column.astype(np.float64)
