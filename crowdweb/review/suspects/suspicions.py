"""What a run of a labelled data set suspects, less what experts have dealt with since."""

from functools import cached_property

import numpy as np

from aggregation.votes import UNLABELLED, Floats
from crowdweb.experts.models import LabelPurpose
from crowdweb.review import doubts
from crowdweb.runs.labels import FinalLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models.arrays import Table

#: Few errors remain once less than this share of the next labels in the queue, or of the latest reviewed, is wrong.
FEW = 0.1
_NEXT, _LATEST, _PAIRS = 24, 50, 8


class Suspicions:
    def __init__(self, final: FinalLabels, run: Run) -> None:
        self.final, self.run = final, run
        self._today, index = final.snapshot.choice_places(run.seen), final.snapshot.choice_index
        verdicts = dict(final.synset.verdicts.values_list("image", "choice"))
        self._judged = np.array(list(verdicts), np.int64)
        rows = run.seen.image_rows(self._judged)
        self._judged_rows = rows[rows >= 0]
        said = np.array([index.get(choice or 0, -1) for choice in verdicts.values()], np.int64)[rows >= 0]
        given = self._today[run.results.take("given", self._judged_rows)]
        self._changed = self._judged[rows >= 0][(given >= 0) & (said >= 0) & (given != said)]
        #: How many images experts have judged, and how many of those have another label than they were given.
        self.reviewed, self.changed = len(self._judged), len(self._changed)

    @classmethod
    def of(cls, final: FinalLabels) -> "Suspicions | None":
        """None unless the final run has set given labels against the pictures."""
        run = final.run
        return cls(final, run) if run and "suspects" in run.results.layout else None

    @cached_property
    def wrong(self) -> int:
        """How many of the labels that nobody has reviewed are likely wrong."""
        found = self.run.results.take("images", self._judged_rows)
        found = found[found["label"] != UNLABELLED]
        dealt_with = 1 - found["probabilities"][np.arange(len(found)), found["label"]]
        return max(0, round(self.run.doubt - float(dealt_with.sum())))

    @cached_property
    def suggestions(self) -> Table:
        """As the run has its `suspects`, for those that wait, and with today's choices."""
        found = self.run.results.read("suspects").copy()
        label, suggested = self._today[found["label"]], self._today[found["suggested"]]
        found["label"], found["suggested"] = label, suggested
        waits = ~np.isin(found["id"], self._judged) & (self.final.snapshot.image_rows(found["id"]) >= 0)
        return found[waits & (label >= 0) & (suggested >= 0) & (label != suggested)]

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
        reviewed, changed = (int(np.isin(some, ids).sum()) for some in (self._judged, self._changed))
        return {"reviewed": reviewed, "changed": changed} if len(ids) == _LATEST and reviewed else None

    @property
    def few_remain(self) -> bool:
        """What the reviewer has found goes before what the model expects."""
        if self.latest:
            return self.latest["changed"] < FEW * self.latest["reviewed"]
        return bool(self.next.sum() <= FEW * len(self.next))
