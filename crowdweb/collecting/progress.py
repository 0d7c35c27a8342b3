"""How a collection and its workers are doing."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from django.db.models import Exists, F, OuterRef, QuerySet, Sum
from django.utils import timezone

from crowdweb.collecting.models import Collection, State
from crowdweb.collecting.workers import tickets
from crowdweb.collecting.workers.models import Participant, TaskState
from crowdweb.core.downloads import csv_chunks, defuse, escape_row
from crowdweb.runs.labels import final_run
from crowdweb.votes.models import Exclusion

#: What a collection's cost is set against: this many votes on every image.
FIXED = 3
_FIGURES = ("images", "settled", "wanted", "at_max_votes", "set_aside", "no_picture")
_PAY_COLUMNS = (
    *("worker", "study_id", "session_id", "votes", "answers", "skipped", "seconds"),
    *("checks", "checks_passed", "completion", "joined", "last_answer", "receipt", "excluded", "name"),
)


class Progress:
    """Images are as of the last plan; votes and workers are as of now."""

    images: int
    settled: int
    wanted: int
    at_max_votes: int
    set_aside: int
    no_picture: int

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        totals = collection.parts.aggregate(
            errors=Sum("expected_errors", default=0),
            **{f"all_{name}": Sum(name, default=0) for name in _FIGURES},
        )
        self.__dict__ |= {name: totals[f"all_{name}"] for name in _FIGURES}
        self.estimated_error: float | None = totals["errors"] / self.images if self.images else None
        self.votes = collection.bought()
        self.fixed_votes = FIXED * self.images
        self.votes_saved = self.fixed_votes - self.votes

    @cached_property
    def workers(self) -> int:
        return self.collection.participants.count()

    @cached_property
    def working(self) -> int:
        return self.collection.participants.filter(lease_ends__gt=timezone.now()).count()

    @cached_property
    def needs_people(self) -> bool:
        """Whether the workers so far could not finish it, however long they stayed."""
        collection = self.collection
        if collection.state != State.OPEN or not self.wanted:
            return False
        able = collection.participants.filter(stopped="", erased=False)
        if quota := collection.votes_per_worker:
            able = able.filter(answers__lt=quota)
            left = able.aggregate(left=Sum(quota - F("answers"), default=0))["left"]
            if left < min(self.wanted, (collection.budget or self.votes + self.wanted) - self.votes):
                return True
        # Somebody who was told that they are done has left.
        staying = able.filter(finished=None).order_by(F("last_answer").desc(nulls_last=True))
        return not any(one.lease_ends or tickets.could_vote(one) for one in staying[:20])

    @cached_property
    def broken(self) -> list[Any]:
        """Some images that workers reported as broken, each after its synset's id."""
        found = []
        for part in self.collection.parts.filter(tasks__state=TaskState.BROKEN).distinct()[:5]:
            ids = part.tasks.filter(state=TaskState.BROKEN).values_list("image", flat=True).distinct()
            found += [(part.synset_id, image) for image in part.synset.images_by_id(ids[:10]).values()]
        return found


def agreement(collection: Collection, participants: Sequence[Participant]) -> dict[int, float]:
    """Worker id → the share of their votes that agree with the labels, in the synsets served most recently."""
    ids = [participant.worker_id for participant in participants]
    agreed: Counter[int] = Counter()
    cast: Counter[int] = Counter()
    parts = collection.parts.filter(synset__has_tags=False).select_related("synset")
    for part in parts.order_by("-served")[:10] if ids else []:
        if run := final_run(part.synset):
            rows = {
                pk: row for pk, row in zip(ids, run.seen.worker_rows(ids).tolist(), strict=True) if row >= 0
            }
            for pk, profile in zip(rows, run.results.take("profiles", list(rows.values())), strict=True):
                agreed[pk] += int(profile["agreed"])
                cast[pk] += int(profile["votes"])
    return {pk: agreed[pk] / votes for pk, votes in cast.items() if votes}


def participants(collection: Collection) -> QuerySet[Any]:
    """Each with whether they are `excluded` from any of its synsets."""
    exclusions = Exclusion.objects.filter(
        worker=OuterRef("worker"), synset__in=collection.parts.values("synset")
    )
    return collection.participants.select_related("worker").annotate(excluded=Exists(exclusions))


def pay_sheet(collection: Collection) -> Iterator[bytes]:
    """A CSV with a row for each session of a worker who is not a model."""
    rows = []
    for one in participants(collection).filter(worker__is_model=False).order_by("pk"):
        work = one.votes, one.answers, one.skips, round(one.seconds), one.checks, one.checks_passed
        times = (time.isoformat(timespec="seconds") if time else "" for time in (one.joined, one.last_answer))
        last = one.receipt, "yes" if one.excluded else "no", defuse(one.name)
        rows.append(
            escape_row(
                (one.worker.key, defuse(one.study), defuse(one.session), *work, one.completion, *times, *last)
            )
        )
    return csv_chunks(_PAY_COLUMNS, [rows], csv.QUOTE_NONNUMERIC)
