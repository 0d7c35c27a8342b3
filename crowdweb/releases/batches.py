"""The images that need more votes, as the input file of a new batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from django.db.models import QuerySet

from aggregation.priorities import by_priority, vote_priority
from aggregation.votes import Bools, Floats
from crowdweb.core.downloads import csv_chunks, escape_row
from crowdweb.releases.reading import with_pictures
from crowdweb.runs.labels import SOURCES, FinalLabels, Labels, final_labels
from crowdweb.synsets.models import Image, Synset

CONFIDENCE, MIN_VOTES = 0.9, 2
# A platform copies these into its results. The first three lead the new votes back to their image and
# synset, and none has a name that a reader could take for the worker's answer.
_HEADER = ("image", "image_url", "synset", "word", "definition", "votes_so_far", "certainty")
_ROWS_AT_ONCE = 8192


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
        return csv_chunks(_HEADER, (rows for final in finals for rows in self._rows(final, picture_url)))

    def _wanted(self, labels: Labels) -> Bools:
        doubtful = labels.tie | (labels.probability.round(6) < self.confidence)
        unsure = doubtful | (labels.votes < self.min_votes) | ~labels.labelled
        # More votes can't change an expert's label, nor settle what an expert can't tell or see.
        return unsure & ~((labels.source == SOURCES.index("expert")) | labels.ambiguous | labels.unseen)

    def _rows(
        self, final: FinalLabels, picture_url: Callable[[int], str]
    ) -> Iterator[Iterable[list[object]]]:
        priorities: list[Floats] = [np.empty(0)]
        found, start = {}, 0
        for labels in final.chunks(unlabelled=True):
            votes, probability = labels.votes, labels.probability
            priorities.append(vote_priority(np.nan_to_num(probability, nan=1), votes, labels.labelled))
            if rows := np.flatnonzero(self._wanted(labels)).tolist():
                places, certainty = (
                    final.places_of(labels),
                    np.where(labels.labelled, probability.round(6), 0),
                )
                for i in rows:
                    found[start + i] = labels.keys[i], *places[i], int(votes[i]), float(certainty[i])
            start += len(votes)

        def row(key: str, location: str, picture: int | None, *so_far: float) -> list[object]:
            url = Image(key=key, location=location).remote_url or (picture_url(picture) if picture else "")
            return escape_row((key, url, final.key, final.name, final.synset.definition, *so_far))

        ordered = [found[i] for i in by_priority(np.concatenate(priorities)).tolist() if i in found]
        for start in range(0, len(ordered), _ROWS_AT_ONCE):
            yield [row(*image) for image in ordered[start : start + _ROWS_AT_ONCE]]
