"""How a collection is doing."""

from functools import cached_property
from typing import Any

from django.db.models import F, Sum
from django.utils import timezone

from crowdweb.collecting.models import FIGURES, Collection, State
from crowdweb.collecting.workers import tickets
from crowdweb.collecting.workers.models import TaskState

#: What a collection's cost is set against: this many votes on every image.
FIXED = 3


class Progress:
    """Images are as of the last plan; votes and workers are as of now."""

    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        sums = {name: Sum(name, default=0) for name in FIGURES}
        totals = collection.parts.aggregate(**sums, counted=Sum("synset__snapshot__vote_count", default=0))
        self.images, self.settled, self.wanted = totals["images"], totals["settled"], totals["wanted"]
        self.at_max_votes, self.set_aside = totals["at_max_votes"], totals["set_aside"]
        self.no_picture = totals["no_picture"]
        self.estimated_error = totals["expected_errors"] / self.images if self.images else None
        self.votes = collection.bought()
        #: Those from other sources, which a fixed number would not have had to buy either.
        self.other_votes = max(totals["counted"] - self.votes, 0)
        self.fixed_votes = max(FIXED * self.images - self.other_votes, 0)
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

    def take_reading(self) -> None:
        """For the chart. Readings lie at least 2% apart, so that a million votes leave a few hundred."""
        newest = list(self.collection.readings.order_by("-pk")[:2])
        crowded = len(newest) == 2 and newest[0].votes < 1.02 * newest[1].votes
        if crowded or (newest and newest[0].votes == self.votes):
            newest[0].delete()
        if self.estimated_error is not None:
            self.collection.readings.create(votes=self.votes, error=self.estimated_error)


def error_chart(collection: Collection) -> dict[str, Any] | None:
    """The estimated error against the votes bought, laid out for `collecting/_chart.html` in percentages."""
    readings = list(collection.readings.order_by("pk").values_list("votes", "error"))
    if len(readings) < 2:
        return None
    most, highest = max(votes for votes, _ in readings) or 1, max(error for _, error in readings)
    step = next(m * 10**e for e in range(12) for m in (1, 2, 5) if 5 * m * 10**e >= most)
    top = next((top for top in (0.04, 0.08, 0.2, 0.4, 0.6, 0.8) if top >= highest), 1)
    return {
        "line": " ".join(
            f"{98 * votes / most:.2f},{100 - 100 * error / top:.2f}" for votes, error in readings
        ),
        "x_ticks": [(f"{98 * votes / most:.2f}%", f"{votes:,}") for votes in range(0, most + 1, step)],
        "y_ticks": [(f"{25 * i}%", f"{top * (4 - i) / 4:.0%}") for i in range(5)],
    }
