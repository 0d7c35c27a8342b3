"""The images that need more votes, as the input file of a new batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet

from aggregation.priorities import by_priority, vote_priority
from aggregation.votes import Bools, Floats
from crowdweb.releases.label_sets import with_pictures
from crowdweb.releases.tables import list_as_csv
from crowdweb.runs.label_sets import SOURCES, Labels
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.synsets.models import Image, Synset

CONFIDENCE, MIN_VOTES = 0.9, 2
# A platform copies these into its results. The first three lead the new votes back to their image and
# synset, and none has a name that a reader could take for the worker's answer.
_HEADER = ("image", "image_url", "synset", "word", "definition", "votes_so_far", "certainty")


@dataclass
class Batch:
    synsets: QuerySet[Synset]
    confidence: float = CONFIDENCE
    min_votes: int = MIN_VOTES

    def count(self) -> int:
        return sum(
            int(self._wanted(labels).sum())
            for final in final_labels(self.synsets)
            for labels in final.chunks(unlabelled=True)
        )

    def as_csv(self, picture_url: Callable[[int], str]) -> Iterator[bytes]:
        """Synset by synset, the images most worth a vote first. `picture_url` gives a stored picture's address."""
        finals = (final for group in with_pictures(final_labels(self.synsets)) for final in group)
        return list_as_csv(_HEADER, (row for final in finals for row in self._rows(final, picture_url)))

    def _wanted(self, labels: Labels) -> Bools:
        doubtful = labels.tie | (labels.probability.round(6) < self.confidence)
        unsure = doubtful | (labels.votes < self.min_votes) | ~labels.labelled
        # More votes can't change an expert's label, nor settle what an expert can't tell or see.
        return unsure & ~((labels.source == SOURCES.index("expert")) | labels.ambiguous | labels.unseen)

    def _rows(self, final: FinalLabels, picture_url: Callable[[int], str]) -> Iterator[tuple[object, ...]]:
        priorities: list[Floats] = [np.empty(0)]
        wanted, start = {}, 0
        for labels in final.chunks(unlabelled=True):
            votes, probability = labels.votes, labels.probability
            priorities.append(vote_priority(np.nan_to_num(probability, nan=1), votes, labels.labelled))
            if rows := np.flatnonzero(self._wanted(labels)).tolist():
                places = final.places_of(labels)
                certainty = np.where(labels.labelled, probability.round(6), 0)
                for i in rows:
                    wanted[start + i] = labels.keys[i], *places[i], int(votes[i]), float(certainty[i])
            start += len(votes)
        for row in filter(wanted.__contains__, by_priority(np.concatenate(priorities)).tolist()):
            key, location, picture, *so_far = wanted[row]
            url = Image(key=key, location=location).remote_url or (picture_url(picture) if picture else "")
            yield key, url, final.key, final.name, final.synset.definition, *so_far
