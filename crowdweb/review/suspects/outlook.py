"""What a run of a labelled data set suspects, less what experts have dealt with since."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aggregation.votes import UNLABELLED, Floats, Ints
from crowdweb.experts.models import LabelPurpose
from crowdweb.review import doubts
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models.arrays import Table

#: Few errors remain once less than this share of the next labels in the queue, or of the latest reviewed, is wrong.
FEW = 0.1
_NEXT, _LATEST, _PAIRS = 24, 50, 8


@dataclass
class Outlook:
    final: FinalLabels
    run: Run

    @classmethod
    def of(cls, final: FinalLabels) -> "Outlook | None":
        """None unless the final run has set given labels against the pictures."""
        run = final.run
        return cls(final, run) if run and "suspects" in run.results.layout else None

    @cached_property
    def reviewed(self) -> int:
        return len(self._verdicts)

    @cached_property
    def changed(self) -> int:
        return self._changes(self._verdicts)

    @cached_property
    def wrong(self) -> int:
        """How many of the labels that nobody has reviewed are likely wrong."""
        rows = self.run.seen.image_rows(self._verdicts[:, 0])
        found = self.run.results.take("images", rows[rows >= 0])
        found = found[found["label"] != UNLABELLED]
        dealt_with = 1 - found["probabilities"][np.arange(len(found)), found["label"]]
        return max(0, round(self.run.doubt - float(dealt_with.sum())))

    @cached_property
    def suggestions(self) -> Table:
        """As the run has its `suspects`, for those that wait, and with today's choices."""
        found = self.run.results.read("suspects").copy()
        for name in ("label", "suggested"):
            found[name] = self._today[found[name]]
        waits = ~np.isin(found["id"], self._verdicts[:, 0]) & (
            self.final.snapshot.image_rows(found["id"]) >= 0
        )
        return found[
            waits & (found["label"] >= 0) & (found["suggested"] >= 0) & (found["label"] != found["suggested"])
        ]

    def pairs(self) -> list[dict[str, object]]:
        """The classes that are confused most, with the suggestions in each direction."""
        label, suggested = (self.suggestions[name].astype(np.int64) for name in ("label", "suggested"))
        names = self.final.choices
        codes = np.minimum(label, suggested) * len(names) + np.maximum(label, suggested)
        pairs, sizes = np.unique(codes, return_counts=True)
        found: list[dict[str, object]] = []
        for place in np.argsort(-sizes, kind="stable")[:_PAIRS]:
            first, second = divmod(int(pairs[place]), len(names))
            size, forth = int(sizes[place]), int(np.count_nonzero((label == first) & (suggested == second)))
            if 2 * forth < size:
                first, second, forth = second, first, size - forth
            found.append(
                {"given": names[first], "suggested": names[second], "forth": forth, "back": size - forth}
            )
        return found

    @cached_property
    def next(self) -> Floats:
        """The chance that each of the next labels in the queue is wrong."""
        labels, _ = doubts.doubtful(self.final, self.run, 0, _NEXT)
        return np.nan_to_num(1 - labels.probability)

    @cached_property
    def latest(self) -> dict[str, int] | None:
        """How many of the latest labels that were reviewed got changed, once there are enough to tell by."""
        said = self.final.synset.expert_labels.filter(source=LabelPurpose.REVIEW, undone=None).order_by("-pk")
        ids = list(said.values_list("image", flat=True)[:_LATEST])
        own = self._verdicts[np.isin(self._verdicts[:, 0], ids)]
        return (
            {"reviewed": len(own), "changed": self._changes(own)}
            if len(ids) == _LATEST and len(own)
            else None
        )

    @property
    def few_remain(self) -> bool:
        """What the reviewer has found goes before what the model expects."""
        if self.latest:
            return self.latest["changed"] < FEW * self.latest["reviewed"]
        return bool(self.next.sum() <= FEW * len(self.next))

    @cached_property
    def _verdicts(self) -> Ints:
        """Each judged image's id, and the place of its choice or -1."""
        index, rows = (
            self.final.snapshot.choice_index,
            self.final.synset.verdicts.values_list("image", "choice"),
        )
        return np.array([(pk, index.get(choice or 0, -1)) for pk, choice in rows], dtype=np.int64).reshape(
            -1, 2
        )

    @cached_property
    def _today(self) -> Ints:
        """The run's choices as places among today's. The last is for the choice -1."""
        index = self.final.snapshot.choice_index
        return np.array([*(index.get(choice["id"], -1) for choice in self.run.seen.choices), -1])

    def _changes(self, verdicts: Ints) -> int:
        rows = self.run.seen.image_rows(verdicts[:, 0])
        given, said = self._today[self.run.results.take("given", rows[rows >= 0])], verdicts[rows >= 0, 1]
        return int(np.count_nonzero((given >= 0) & (said >= 0) & (given != said)))
