"""A synset's labels as they are now: one run's, or the final ones."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import ArrayLike

from aggregation.votes import UNLABELLED, Ints
from crowdweb.experts.models import Mark, Verdict
from crowdweb.runs.label_sets import CHUNK_CELLS, SOURCES, Labels, LabelSet
from crowdweb.runs.models import Run, of_final_run
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Image, Snapshot, Synset
from crowdweb.synsets.models.arrays import Table

#: Small synsets are read so many at a time.
_SYNSETS = 100
#: An image's location and picture.
Place = tuple[str, int | None]
_MARKS = (Mark.AMBIGUOUS, Mark.DISPUTED, Mark.UNSEEN, Mark.NO_CHOICE)
_VERDICT = np.dtype([("image", "i8"), ("choice", "i2"), *((mark.value, "?") for mark in _MARKS)])


class LiveLabels(LabelSet):
    """Over a snapshot's rows. They are the majority's, until a subclass puts others in their place."""

    def __init__(self, synset: Synset, snapshot: Snapshot) -> None:
        super().__init__(synset.name, synset.key, snapshot.choice_names, snapshot.image_count)
        self.synset, self.snapshot = synset, snapshot
        #: Of all images, where they were read ahead with those of other small synsets.
        self.places: dict[int, Place] | None = None

    @property
    def version(self) -> str:
        return f"{self.snapshot.pk}-{self.snapshot.digest}"

    @cached_property
    def unlabelled(self) -> Ints:
        if not self.snapshot.unvoted_count:
            return np.empty(0, dtype=np.int64)
        pieces = self._pieces(self.snapshot.arrays.read("unvoted"))
        return np.concatenate([rows[~self.take(rows).labelled] for rows in pieces])

    def take(self, rows: ArrayLike) -> Labels:
        images = self.snapshot.arrays.take("images", rows)
        totals = images["counts"].sum(axis=1, keepdims=True)
        return Labels(
            choices=self.choices,
            ids=images["id"],
            keys=self.snapshot.arrays.take("image_keys", rows).tolist(),
            counts=images["counts"],
            majority=images["majority"],
            label=images["majority"].copy(),
            probabilities=images["counts"] / np.where(totals, totals, np.nan),
            source=np.zeros(len(images), dtype=np.int8),
            tie=images["tie"].copy(),
            ambiguous=np.zeros(len(images), dtype=bool),
            disputed=np.zeros(len(images), dtype=bool),
            unseen=np.zeros(len(images), dtype=bool),
            stale=np.zeros(len(images), dtype=bool),
        )

    def of_images(self, image_ids: ArrayLike) -> Labels:
        """In the given order, without the images that the snapshot lacks."""
        rows = self.snapshot.image_rows(image_ids)
        return self.take(rows[rows >= 0])

    def images(self, labels: Labels) -> list[Image]:
        found = zip(labels.ids.tolist(), labels.keys, self.places_of(labels), strict=True)
        return [Image(pk=pk, key=key, location=at, picture_id=picture) for pk, key, (at, picture) in found]

    def places_of(self, labels: Labels) -> list[Place]:
        ids = labels.ids.tolist()
        places = self.places or read_places(ids)
        return [places[pk] for pk in ids]

    def _row_of(self, cursor: int) -> int:
        return self.snapshot.row_of(cursor)

    def _cursor_of(self, row: int) -> int:
        return self.snapshot.cursor_of(row)


class RunLabels(LiveLabels):
    """A finished run's labels, exactly as it gave them."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.synset, run.seen)
        self.run = run

    @property
    def version(self) -> str:
        return f"{super().version}-{self.run.pk}-{self.run.stale}"

    def take(self, rows: ArrayLike) -> Labels:
        labels, found = super().take(rows), self.run.results.take("images", rows)
        labels.label, labels.probabilities = found["label"], found["probabilities"]
        labels.probabilities[~labels.labelled], labels.tie = np.nan, found["tie"] & labels.labelled
        labels.source[:] = _source_of(self.run)
        labels.stale[:] = self.run.stale
        return labels


class FinalLabels(LiveLabels):
    """The expert's label where there is one, else the chosen run's, else the majority's."""

    def __init__(self, synset: Synset) -> None:
        super().__init__(synset, synset.current)
        self._all_verdicts: Table | None = None

    @cached_property
    def run(self) -> Run | None:
        return final_run(self.synset)

    @property
    def version(self) -> str:
        return f"{super().version}-{self.run and self.run.pk}-{self.synset.revision}"

    def chunks(self, *, unlabelled: bool = False) -> Iterator[Labels]:
        # Read once, so that a long download shows one moment.
        if self._all_verdicts is None:
            self._all_verdicts = self._verdicts(_verdict_rows(self.synset.verdicts.all()))
            # What live votes led to is pruned within a minute, which a slow download would not survive.
            if Backlog.objects.filter(synset=self.synset).exclude(interim=[]).exists():
                _prefetch_arrays([self])
        return super().chunks(unlabelled=unlabelled)

    def take(self, rows: ArrayLike) -> Labels:
        labels, rows = super().take(rows), np.asarray(rows, dtype=np.int64)
        if self.synset.has_tags:
            labels.tags = partial(self._tags, rows)
        if self.run:
            self._apply_run(labels, self.run, rows)
        self._apply_verdicts(labels)
        return labels

    def _apply_verdicts(self, labels: Labels) -> None:
        verdicts = self._all_verdicts
        if verdicts is None:
            theirs = self.synset.verdicts.filter(image__in=bulk.among(labels.ids.tolist()))
            verdicts = self._verdicts(_verdict_rows(theirs))
        if len(verdicts):
            nearest = verdicts[np.searchsorted(verdicts["image"], labels.ids).clip(max=len(verdicts) - 1)]
            judged = nearest["image"] == labels.ids
            ambiguous, labels.disputed, labels.unseen, misfit = (judged & nearest[m.value] for m in _MARKS)
            labels.ambiguous = ambiguous | misfit
            misfit &= labels.unvoted
            labels.label[misfit], labels.probabilities[misfit] = UNLABELLED, np.nan
            own = judged & (nearest["choice"] >= 0)
            labels.label[own], labels.probabilities[own] = nearest["choice"][own], np.nan
            labels.source[own], labels.tie[own], labels.stale[own] = SOURCES.index("expert"), False, False

    def _tags(self, rows: Ints) -> tuple[list[list[str]], list[list[str]]]:
        found: tuple[list[list[str]], list[list[str]]] = [[] for _ in rows], [[] for _ in rows]
        for tag in final_labels(self.synset.tags.visible()):
            own = tag.take(rows)
            for lists, side in zip(found, (own.label, own.majority), strict=True):
                for row in np.flatnonzero(side == 1):
                    lists[row].append(tag.name)
        return found

    def _apply_run(self, labels: Labels, run: Run, rows: Ints) -> None:
        """A stale run may lack images, and its choices may since have been merged, moved or ignored."""
        if run.snapshot_id != self.snapshot.pk:
            rows = run.seen.image_rows(labels.ids)
        today = self.snapshot.choice_places(run.seen)
        # Unless it saw features, its label for an image with no vote rests on what has since been taken back.
        covered = np.flatnonzero((rows >= 0) & (("votes_label" in run.results.layout) | ~labels.unvoted))
        found = run.results.take("images", rows[covered])
        # Runs of 1.1.0 gave the first choice, as a tie, to an image that they knew nothing about.
        usable = (today[found["label"]] >= 0) & ~(found["tie"] & labels.unvoted[covered])
        covered, found = covered[usable], found[usable]
        probabilities, today = found["probabilities"], today[:-1]
        if not np.array_equal(today, np.arange(len(labels.choices))):
            probabilities = np.zeros((len(found), len(labels.choices)))
            np.add.at(probabilities.T, today[today >= 0], found["probabilities"].T[today >= 0])
        if (today < 0).any():
            probabilities /= probabilities.sum(axis=1, keepdims=True).clip(min=1e-300)
        labels.label[covered], labels.probabilities[covered] = today[found["label"]], probabilities
        labels.source[covered], labels.tie[covered] = _source_of(run), found["tie"]
        labels.stale[:] = run.revision != self.synset.revision

    def _verdicts(self, rows: Iterable[tuple[Any, ...]]) -> Table:
        index, found = self.snapshot.choice_index, []
        for _, image, choice, mark in rows:
            # Whichever tags an expert ticked, a question has only one choice.
            place = 0 if choice and self.synset.has_tags else index.get(choice, -1)
            found.append((image, place, *(mark == one for one in _MARKS)))
        return np.array(found, dtype=_VERDICT)


def _source_of(run: Run) -> int:
    return SOURCES.index("guess" if run.first_guesses else "run")


def read_places(ids: Iterable[int]) -> dict[int, Place]:
    places: dict[int, Place] = dict.fromkeys(ids, ("", None))
    rows = Image.objects.filter(pk__in=bulk.among(places)).values_list("pk", "location", "picture")
    return places | {pk: (location, picture) for pk, location, picture in rows}


def final_labels(synsets: QuerySet[Synset]) -> Iterator[FinalLabels]:
    """The final labels of visible synsets, by id, in a few queries for every hundred small ones.

    They are read as their turn comes, because an older snapshot may be pruned during a long download.
    """
    last = 0
    synsets = synsets.annotate(final_run_id=of_final_run("pk")).order_by("pk")
    while found := list(synsets.filter(pk__gt=last)[:_SYNSETS]):
        sizes = np.cumsum([one.current.image_count * max(len(one.current.choices), 8) for one in found])
        small = int(np.searchsorted(sizes, CHUNK_CELLS))
        batch = _prefetched(found[:small]) if small else [FinalLabels(found[0])]
        last = batch[-1].synset.pk
        yield from batch


def _prefetched(synsets: Sequence[Any]) -> list[FinalLabels]:
    run_ids = [synset.final_run_id for synset in synsets if synset.final_run_id]
    runs = Run.objects.with_arrays().in_bulk(run_ids)
    verdicts = _verdict_rows(Verdict.objects.filter(synset__in=synsets))
    by_synset = {pk: list(rows) for pk, rows in groupby(verdicts, key=lambda row: row[0])}
    batch = [FinalLabels(synset) for synset in synsets]
    for synset, labels in zip(synsets, batch, strict=True):
        labels.run = runs.get(synset.final_run_id)
        labels._all_verdicts = labels._verdicts(by_synset.get(synset.pk, ()))
        if labels.run:
            labels.run.synset = synset
    _prefetch_arrays(batch)
    return batch


def _prefetch_arrays(batch: Sequence[FinalLabels]) -> None:
    runs = [(labels.run, labels.snapshot) for labels in batch if labels.run]
    Arrays.prefetch((labels.snapshot.arrays for labels in batch), ("images", "image_keys", "unvoted"))
    Arrays.prefetch((run.results for run, _ in runs), ("images",))
    if stale := [run for run, snapshot in runs if run.snapshot_id != snapshot.pk]:
        Arrays.prefetch((run.seen.arrays for run in stale), ("image_index",))


def _verdict_rows(verdicts: QuerySet[Verdict]) -> Iterable[tuple[Any, ...]]:
    return verdicts.order_by("synset", "image").values_list("synset", "image", "choice", "mark")


def final_run(synset: Synset) -> Run | None:
    return synset.runs.final_first().with_arrays().first()
