"""The images that need more votes, as the input file of a new batch."""

from collections.abc import Iterable, Iterator

import numpy as np

from crowdweb.releases.sheets import LiveSheet
from crowdweb.runs.labels import SOURCES
from crowdweb.web.downloads import csv_chunks, escape_row

CONFIDENCE, MIN_VOTES = 0.9, 2
# A platform copies these into its results. The first three lead the new votes back to their image and
# synset, and none has a name that a reader could take for the worker's answer.
_HEADER = ("image", "image_url", "synset", "word", "definition", "votes_so_far", "certainty")


def as_csv(sheets: Iterable[LiveSheet], confidence: float, min_votes: int) -> Iterator[bytes]:
    return csv_chunks(_HEADER, (rows for sheet in sheets for rows in _rows(sheet, confidence, min_votes)))


def _rows(sheet: LiveSheet, confidence: float, min_votes: int) -> Iterator[list[list[object]]]:
    unseen = sheet.unseen()
    for labels in sheet.chunks():
        votes = labels.counts.sum(axis=1)
        probability = labels.probabilities[np.arange(len(votes)), labels.label].round(6)
        unsure = labels.tie | (probability < confidence) | (votes < min_votes)
        # More votes can't change an expert's label, nor settle what an expert can't tell or see.
        hopeless = (labels.source == SOURCES.index("expert")) | labels.ambiguous | np.isin(labels.ids, unseen)
        if len(rows := np.flatnonzero(unsure & ~hopeless).tolist()):
            images, about = sheet.images(labels), (sheet.key, sheet.name, sheet.synset.definition)
            yield [
                escape_row(
                    (images[i].key, images[i].remote_url, *about, int(votes[i]), float(probability[i]))
                )
                for i in rows
            ]
