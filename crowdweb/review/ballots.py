"""Every vote on an image: what it weighed in a run, or why it does not count."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from django.db import models

from aggregation.votes import Status, current_versions, identify_votes
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image, Snapshot, Synset, Worker
from crowdweb.synsets.tags import history
from crowdweb.votes import ledger
from crowdweb.votes.models import Vote

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Uncounted(models.TextChoices):
    REVISED = "revised", "Another import holds this vote's current version"
    REJECTED = "rejected", "The assignment was rejected"
    EXCLUDED = "excluded", "The worker is excluded"
    IGNORED = "ignored", "This answer is ignored"
    SPLIT = "split", "This choice has since been split"
    REPEAT = "repeat", "The worker voted again later"


@dataclass
class Ballot:
    worker: Worker
    #: The choice that it counts as, which after a merge is not the `answer`.
    label: str
    answer: str
    time: datetime | None
    seconds: float | None
    uncounted: Uncounted | None
    #: These three are the run's, and None if it did not see this vote or does not learn that.
    weight: float | None = None
    accuracy: float | None = None
    other_definition: bool | None = None


@dataclass(frozen=True)
class Side:
    """A choice, with the votes that count for it."""

    label: str
    votes: int = 0
    weight: float | None = None
    #: In a run, and whether the run gave it.
    probability: float | None = None
    given: bool = False


def on_image(synset: Synset, image: Image, run: Run | None) -> list[Ballot]:
    """All votes on an image: those that count by choice and falling weight, then the others."""
    stored = (
        ledger.visible(synset.owner).filter(image=image).select_related("worker", "choice").order_by("pk")
    )
    votes = history.as_votes_on(synset, stored) if synset.question else list(stored)
    names, index = synset.current.choice_names, synset.current.choice_index
    weighed = _weighed(run, image) if run else {}
    result = []
    for vote, uncounted in zip(votes, _reasons(synset, votes), strict=True):
        label = names[index[vote.choice_id]] if vote.choice_id in index else vote.choice.name
        time = None if vote.time is None else _EPOCH + timedelta(seconds=vote.time)
        learned = {} if uncounted else weighed.get((vote.worker_id, index.get(vote.choice_id, 0)), {})
        answer = vote.answer or vote.choice.name
        result.append(Ballot(vote.worker, label, answer, time, vote.seconds, uncounted, **learned))
    rank = {side.label: place for place, side in enumerate(sides(result))}
    return sorted(result, key=lambda b: (len(rank) if b.uncounted else rank[b.label], -(b.weight or 0)))


def sides(cast: Iterable[Ballot]) -> list[Side]:
    """The choices that got votes, the commonest first."""
    weights: dict[str, list[float | None]] = {}
    for ballot in cast:
        if not ballot.uncounted:
            weights.setdefault(ballot.label, []).append(ballot.weight)
    found = [
        Side(label, len(own), None if set(own) == {None} else sum(filter(None, own)))
        for label, own in weights.items()
    ]
    return sorted(found, key=lambda side: -side.votes)


def vote_span(snapshot: Snapshot, row: int) -> tuple[int, int]:
    """Where an image's votes start and stop among the snapshot's."""
    (image,) = snapshot.arrays.take("images", [row])
    return int(image["first_vote"]), int(image["first_vote"] + image["counts"].sum())


def _reasons(synset: Synset, votes: Sequence[Vote]) -> list[Uncounted | None]:
    """Why each of one image's votes does not count, by the rules of `votes.counting`."""
    excluded = set(synset.owner.exclusions.values_list("worker", flat=True))
    codes = {"": 0}
    identity = identify_votes(
        np.zeros(len(votes), dtype=np.int64),
        np.array([vote.worker_id for vote in votes], dtype=np.int64),
        np.array([codes.setdefault(vote.assignment, len(codes)) for vote in votes], dtype=np.int64),
        np.array([vote.slot for vote in votes], dtype=np.int64),
        np.array([vote.time for vote in votes], dtype=np.float64),
    )
    current = current_versions(identity, np.array([vote.status for vote in votes], dtype=np.int64))
    offered = synset.current.choice_index
    reasons: dict[Vote, Uncounted | None] = dict.fromkeys(votes)
    for vote, is_current in zip(votes, current, strict=True):
        if not is_current:
            reasons[vote] = Uncounted.REVISED
        elif vote.status == Status.REJECTED:
            reasons[vote] = Uncounted.REJECTED
        elif vote.worker_id in excluded:
            reasons[vote] = Uncounted.EXCLUDED
        elif vote.choice_id not in offered and not synset.has_tags:
            reasons[vote] = Uncounted.SPLIT if vote.choice.split else Uncounted.IGNORED
    eligible = [vote for vote in votes if reasons[vote] is None]
    eligible.sort(key=lambda vote: (-np.inf if vote.time is None else vote.time, vote.slot, vote.pk))
    latest = {vote.worker_id: vote for vote in eligible}
    reasons |= {vote: Uncounted.REPEAT for vote in eligible if latest[vote.worker_id] != vote}
    return list(reasons.values())


def _weighed(run: Run, image: Image) -> dict[tuple[int, int], dict[str, Any]]:
    """`Ballot`'s fields from a run, by worker id and today's choice: a vote may have changed since."""
    if (row := run.seen.image_rows([image.pk])[0]) < 0:
        return {}
    span = vote_span(run.seen, row)
    votes = run.seen.arrays.read("votes", *span)
    learned = run.results.take("workers", votes["worker"])
    columns = {"weight": run.results.read("weights", *span).tolist()}
    if "accuracy" in (learned.dtype.names or ()):
        columns["accuracy"] = [None if np.isnan(share) else share for share in learned["accuracy"].tolist()]
    if "other_definition" in (learned.dtype.names or ()):
        columns["other_definition"] = (learned["other_definition"] > 0.5).tolist()
    today = run.synset.current.choice_places(run.seen).tolist()
    workers = run.seen.arrays.take("workers", votes["worker"])["id"].tolist()
    return {
        (worker, today[choice]): {name: column[i] for name, column in columns.items()}
        for i, (worker, choice) in enumerate(zip(workers, votes["choice"].tolist(), strict=True))
    }
