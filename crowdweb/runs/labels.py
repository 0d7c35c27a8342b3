"""Reading labels, any rows at a time: one run's, or a synset's final ones."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import ArrayLike

from aggregation.votes import Bools, Floats, Ints
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Mark, Snapshot, Synset, Verdict
from crowdweb.synsets.models.arrays import Table

SOURCES = ("majority", "run", "expert")
_CHUNK = 8192
_VERDICT = np.dtype([("image", "i8"), ("choice", "i2"), ("ambiguous", "?"), ("disputed", "?")])


@dataclass
class Labels:
    """Some images' labels, as columns."""

    choices: Sequence[str]
    ids: Ints
    keys: Sequence[str]
    counts: Ints
    majority: Ints
    label: Ints
    #: Images × choices. NaN where the label is an expert's.
    probabilities: Floats
    #: Indices into `SOURCES`.
    source: Ints
    tie: Bools
    ambiguous: Bools
    disputed: Bools
    stale: Bools

    COLUMNS = (
        *("image", "label", "probability", "source", "majority", "votes"),
        *("tie", "ambiguous", "disputed", "stale"),
    )

    def columns(self) -> dict[str, list[Any]]:
        """The public columns, as plain values."""
        names = np.array(self.choices, dtype=object)
        exact = self.probabilities[np.arange(len(self.ids)), self.label]
        probability = exact.round(6).astype(object)
        probability[np.isnan(exact)] = None
        return {
            "image": list(self.keys),
            "label": names[self.label].tolist(),
            "probability": probability.tolist(),
            "source": np.array(SOURCES, dtype=object)[self.source].tolist(),
            "majority": names[self.majority].tolist(),
            "votes": self.counts.sum(axis=1).tolist(),
            **{flag: getattr(self, flag).tolist() for flag in ("tie", "ambiguous", "disputed", "stale")},
        }

    def records(self) -> list[dict[str, Any]]:
        """One dictionary per image, with every choice's probability."""
        columns = self.columns()
        columns["probabilities"] = [
            None if probability is None else dict(zip(self.choices, row, strict=True))
            for probability, row in zip(
                columns["probability"], self.probabilities.round(6).tolist(), strict=True
            )
        ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class MajorityLabels:
    """A snapshot's labels by majority vote. Rows are the snapshot's."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @property
    def version(self) -> str:
        """Changes whenever a label or flag does."""
        return f"{self.snapshot.pk}-{self.snapshot.digest}"

    def etag(self, variant: str) -> str:
        digest = hashlib.sha256(f"{self.version} {variant}".encode()).hexdigest()
        return f'"{digest[:32]}"'

    def take(self, rows: ArrayLike) -> Labels:
        images = self.snapshot.arrays.take("images", rows)
        return Labels(
            choices=self.snapshot.choice_names,
            ids=images["id"],
            keys=self.snapshot.arrays.take("image_keys", rows).tolist(),
            counts=images["counts"],
            majority=images["majority"],
            label=images["majority"].copy(),
            probabilities=images["counts"] / images["counts"].sum(axis=1, keepdims=True),
            source=np.zeros(len(images), dtype=np.int8),
            tie=images["tie"].copy(),
            ambiguous=np.zeros(len(images), dtype=bool),
            disputed=np.zeros(len(images), dtype=bool),
            stale=np.zeros(len(images), dtype=bool),
        )

    def chunks(self) -> Iterator[Labels]:
        """All images in key order, in constant memory."""
        for start in range(0, self.snapshot.image_count, _CHUNK):
            yield self.take(np.arange(start, min(start + _CHUNK, self.snapshot.image_count)))


class RunLabels(MajorityLabels):
    """A finished run's labels, exactly as it gave them."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.seen)
        self.run = run

    @property
    def version(self) -> str:
        return f"{super().version}-{self.run.pk}-{self.run.stale}"

    def take(self, rows: ArrayLike) -> Labels:
        labels, found = super().take(rows), self.run.results.take("images", rows)
        labels.label, labels.probabilities, labels.tie = found["label"], found["probabilities"], found["tie"]
        labels.source[:] = SOURCES.index("run")
        labels.stale[:] = self.run.stale
        return labels


class FinalLabels(MajorityLabels):
    """The expert's label where there is one, else the chosen run's, else the majority's."""

    def __init__(self, synset: Synset) -> None:
        super().__init__(synset.current)
        self.synset = synset
        self.run = final_run(synset)
        self._all_verdicts: Table | None = None

    @property
    def version(self) -> str:
        return f"{super().version}-{self.run and self.run.pk}-{self.synset.revision}-{self.synset.label_revision}"

    def chunks(self) -> Iterator[Labels]:
        # Read once, so that a long download shows one moment.
        self._all_verdicts = self._verdicts(self.synset.verdicts.all())
        return super().chunks()

    def take(self, rows: ArrayLike) -> Labels:
        labels = super().take(rows)
        if self.run:
            self._apply_run(labels, self.run, np.asarray(rows, dtype=np.int64))
        verdicts = self._all_verdicts
        if verdicts is None:
            verdicts = self._verdicts(self.synset.verdicts.filter(image__in=bulk.among(labels.ids.tolist())))
        if len(verdicts):
            nearest = verdicts[np.searchsorted(verdicts["image"], labels.ids).clip(max=len(verdicts) - 1)]
            judged = nearest["image"] == labels.ids
            labels.ambiguous, labels.disputed = judged & nearest["ambiguous"], judged & nearest["disputed"]
            own = judged & (nearest["choice"] >= 0)
            labels.label[own], labels.probabilities[own] = nearest["choice"][own], np.nan
            labels.source[own], labels.tie[own], labels.stale[own] = SOURCES.index("expert"), False, False
        return labels

    def _apply_run(self, labels: Labels, run: Run, rows: Ints) -> None:
        """A stale run may lack images, and its choices may since have been merged, moved or ignored."""
        if run.snapshot_id != self.snapshot.pk:
            rows = run.seen.image_rows(labels.ids)
        index = self.snapshot.choice_index
        today = np.array([index.get(choice["id"], -1) for choice in run.seen.choices])
        covered = np.flatnonzero(rows >= 0)
        found = run.results.take("images", rows[covered])
        usable = today[found["label"]] >= 0
        covered, found = covered[usable], found[usable]
        probabilities = found["probabilities"] @ (today[:, None] == np.arange(len(labels.choices)))
        if (today < 0).any():
            probabilities /= probabilities.sum(axis=1, keepdims=True).clip(min=1e-300)
        labels.label[covered], labels.probabilities[covered] = today[found["label"]], probabilities
        labels.source[covered], labels.tie[covered] = SOURCES.index("run"), found["tie"]
        labels.stale[:] = run.revision != self.synset.revision

    def _verdicts(self, verdicts: QuerySet[Verdict]) -> Table:
        index = self.snapshot.choice_index
        rows = verdicts.order_by("image").values_list("image", "choice", "mark")
        return np.array(
            [
                (i, index.get(c or 0, -1), mark == Mark.AMBIGUOUS, mark == Mark.DISPUTED)
                for i, c, mark in rows
            ],
            dtype=_VERDICT,
        )


def final_run(synset: Synset) -> Run | None:
    return synset.runs.final_first().select_related("job", "arrays", "snapshot__arrays").first()
