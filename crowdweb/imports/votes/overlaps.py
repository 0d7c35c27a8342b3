"""What a file's first votes have in common with a synset's, or with those of a file before it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from aggregation.choices import fold
from aggregation.readers import Batch, Reading, Work, rename_workers, work_of
from aggregation.tags import SHOWN
from crowdweb.synsets import bulk
from crowdweb.synsets.images import ids_by_key
from crowdweb.synsets.models import Synset
from crowdweb.votes import ledger

#: So many of a file's first votes are compared.
VOTES = 5000


class EarlierVote(NamedTuple):
    image: str
    assignment: str
    time: float | None
    worker: str
    answer: str
    label: str


@dataclass
class Overlap:
    """Of a file's first votes, those by a worker who has an earlier vote on that image."""

    same: int = 0
    #: Those of `same` that have the earlier vote's assignment or time too.
    proven: int = 0
    changed: int = 0

    @property
    def changes_many(self) -> bool:
        return self.changed >= 100 or self.changed > max(2, self.same / 9)

    def continues(self, earlier: int, read: int) -> bool:
        """Whether the file is another export of the same job. The same people may give the same answers to another."""
        if self.changed > self.same / 50:
            return False
        is_longer = read > earlier and self.same >= min(earlier, VOTES / 10) > 0 and not self.changed
        return self.proven > min(earlier, read, VOTES) / 2 or is_longer


def in_synset(synset: Synset, first: Batch) -> list[EarlierVote]:
    """The stored votes on the images of a file's first."""
    keys = {pk: key for key, pk in ids_by_key(synset, first.image[:VOTES]).items()}
    votes = ledger.visible(synset).filter(image__in=bulk.among(keys))
    rows = votes.values_list("image", "assignment", "time", "worker__key", "answer", "choice__answer")
    return [EarlierVote(keys[row[0]], *row[1:]) for row in rows]


def in_batch(first: Batch) -> list[EarlierVote]:
    times = [time if time == time else None for time in first.time[:VOTES].tolist()]
    columns = first.image, first.assignment, times, first.worker, first.answer, first.label
    return list(map(EarlierVote._make, islice(zip(*columns, strict=False), VOTES)))


def overlap(earlier: Iterable[EarlierVote], reading: Reading, first: Batch, name: str = "") -> Overlap:
    """Of the votes in `first` that give this name for their synset."""
    said: dict[tuple[str, str], set[str]] = defaultdict(set)
    #: The earlier votes that have an assignment or a time, with their workers.
    proofs: set[tuple[Work, str]] = set()
    for vote in earlier:
        said[vote.image, vote.worker] |= {_folded(vote.answer), _folded(vote.label)}
        if vote.assignment or vote.time:
            proofs.add((work_of(vote.image, vote.assignment, vote.time), vote.worker))
    first = replace(first)
    own = rename_workers(first, dict(proofs) if reading.numbers_work else {}, {})
    found = Overlap()
    for n, (image, worker) in enumerate(zip(first.image[:VOTES], first.worker, strict=False)):
        if first.synset[n] == name and (image, worker) in said:
            is_same = not said[image, worker].isdisjoint((_folded(first.answer[n]), _folded(first.label[n])))
            found.same += is_same
            found.changed += not is_same
            found.proven += is_same and (own[n], worker) in proofs
    return found


def _folded(answer: str) -> str:
    return fold(answer.partition(SHOWN)[0])
