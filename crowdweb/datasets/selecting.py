"""From a release's labels to one row for each picture, with its class or the reason why it has none.

Pictures are held as a few numbers each, never as text or pixels.
"""

from collections.abc import Callable, Iterator

import numpy as np

from crowdweb.datasets.models import FLAGS, REASONS, Conflicts, Dataset
from crowdweb.datasets.recipes import yes_of
from crowdweb.releases import frozen
from crowdweb.releases.models import Part
from crowdweb.releases.sheets import FrozenSheet, parts_in_turn
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Mark, Picture, Verdict
from crowdweb.synsets.models.arrays import Table, table
from crowdweb.synsets.models.keyed import key_digest

Progress = Callable[[float, str], None]
#: The `reason` of a picture that is in. Any other is a place in `REASONS`.
IN = len(REASONS)
_CHUNK = 4096


def reason(name: str) -> int:
    return list(REASONS).index(name)


def select(dataset: Dataset, progress: Progress) -> tuple[Table, Table]:
    """The pictures, and the synsets' answers on them. Each picture has the columns of its likeliest label."""
    pieces = []
    for place, part in enumerate(
        parts_in_turn(Part.objects.filter(pk__in=bulk.among(dataset.parts)).defer("card"))
    ):
        progress(place / len(dataset.parts), f"Reading synset {place + 1:,} of {len(dataset.parts):,}")
        pieces.append(_labels(dataset, part, place))
    labels = np.concatenate(pieces)
    del pieces
    # Synsets share a picture by its content. Copies within one synset are told apart by their number.
    labels = labels[
        np.lexsort((-labels["probability"], ~labels["accepted"], labels["copy"], labels["content"]))
    ]
    same = (labels["content"][1:] == labels["content"][:-1]) & (labels["copy"][1:] == labels["copy"][:-1])
    first = np.flatnonzero(np.concatenate([[True], ~same]))
    best, accepted = labels[first], np.add.reduceat(labels["accepted"].astype(np.int32), first)
    reasons = np.minimum.reduceat(labels["reason"], first)
    for name, applies in {
        "no_class": accepted == 0,
        "conflict": (accepted > 1) & (dataset.conflicts == Conflicts.OMIT),
        "improbable": best["probability"] < dataset.min_probability,
    }.items():
        reasons[applies & (reasons == IN)] = reason(name)
    pictures = table(
        **{name: best[name] for name in ("part", "row", "class", "content", "name", "picture", "unvoted")},
        reason=reasons,
        conflict=accepted > 1,
        first_answer=first,
        answer_count=np.diff(first, append=len(labels)).astype(np.int32),
    )
    answers = table(**{name: labels[name] for name in ("part", "row", "accepted", "probability")})
    return pictures, answers if dataset.by_synset else answers[:0]


def _labels(dataset: Dataset, part: Part, place: int) -> Table:
    labels = np.concatenate(list(_chunks(dataset, part, place)))
    order = np.argsort(labels["content"], kind="stable")
    ordered = labels["content"][order]
    labels["copy"][order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return labels


def _chunks(dataset: Dataset, part: Part, place: int) -> Iterator[Table]:
    sheet, yes = FrozenSheet(part), yes_of(part.choices)
    for start in range(0, part.size, _CHUNK):
        rows = np.arange(start, min(start + _CHUNK, part.size), dtype=np.int32)
        stored, images = part.arrays.take("labels", rows), sheet.images_at(rows)
        ids = [image.picture_id for image in images if image.picture_id]
        digests = (
            dict(Picture.objects.filter(pk__in=bulk.among(ids)).values_list("pk", "sha256")) if ids else {}
        )
        # An expert's label counts as certain.
        probability = np.nan_to_num(frozen.label_probability(stored), nan=1)
        accepted = stored["label"] == yes if dataset.by_synset else np.ones(len(rows), dtype=bool)
        reasons = np.full(len(rows), IN, dtype=np.int8)
        for flag in reversed(FLAGS):
            if flag not in dataset.keep:
                known = flag in (stored.dtype.names or ())
                reasons[stored[flag] if known else _unseen_today(part, [image.key for image in images])] = (
                    reason(flag)
                )
        yield table(
            part=np.full(len(rows), place, dtype=np.int32),
            row=rows,
            content=[key_digest(digests.get(i.picture_id or 0) or i.remote_url or i.key) for i in images],
            copy=np.zeros(len(rows), dtype=np.int32),
            name=[key_digest(f"{part.key}\0{image.key}") for image in images],
            picture=np.array(
                [image.picture_id if image.picture_id in digests else 0 for image in images], np.int64
            ),
            accepted=accepted,
            probability=np.where(accepted, probability, 1 - probability).round(6),
            unvoted=frozen.votes(stored) == 0,
            reason=reasons,
            **{
                "class": (np.full(len(rows), place) if dataset.by_synset else stored["label"]).astype(
                    np.int32
                )
            },
        )


def _unseen_today(part: Part, keys: list[str]) -> list[bool]:
    """1.0.0 did not freeze this mark."""
    unseen = set(
        Verdict.objects.filter(synset=part.synset_id, mark=Mark.UNSEEN).values_list("image__key", flat=True)
    )
    return [key in unseen for key in keys]
