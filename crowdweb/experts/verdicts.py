"""From an image's history of expert labels to its verdict. Nobody's label silently replaces another's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
from django.db.models import QuerySet

from aggregation.votes import UNLABELLED, Ints
from crowdweb.experts.models import ExpertLabel, LabelPurpose, Mark, Verdict
from crowdweb.runs.refreshing import revisions
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Snapshot, Synset
from crowdweb.synsets.tags import history


def histories(synset: Synset, image_ids: Iterable[int]) -> dict[int, list[ExpertLabel]]:
    """Each image's labels that are not undone, oldest first."""
    if synset.question and synset.snapshot:
        return history.of_tags(synset.question, [synset], image_ids)[synset.pk]
    return _by_image(synset.expert_labels.filter(undone=None), image_ids)


def _by_image(labels: QuerySet[ExpertLabel], image_ids: Iterable[int]) -> dict[int, list[ExpertLabel]]:
    found = defaultdict(list)
    for label in labels.filter(image__in=bulk.among(image_ids)).order_by("pk"):
        found[label.image_id or 0].append(label)
    return found


def standing(labels: Sequence[ExpertLabel]) -> dict[int | None, ExpertLabel]:
    """Each expert's latest word since the last settlement, by user id."""
    words: dict[int | None, ExpertLabel] = {}
    for label in labels:
        if label.settles:
            words.clear()
        words[label.user_id] = label
    return {user: label for user, label in words.items() if label.mark != Mark.CLEARED}


def refresh(synset: Synset, image_ids: Iterable[int]) -> None:
    """Derive these images' verdicts again. The caller holds the synset's lock."""
    ids = set(image_ids)
    if not ids or synset.snapshot is None:
        return
    said = {synset: histories(synset, ids)}
    if synset.has_tags:
        tags = list(synset.tags.visible().order_by("pk"))
        said |= zip(tags, history.of_tags(synset, tags, ids).values(), strict=True)
    stored = Verdict.objects.filter(synset__in=bulk.among(one.pk for one in said), image__in=bulk.among(ids))
    before = set(stored.values_list("synset", "image", "mark", "choice", "trains"))
    after = {
        (one.pk, image, *verdict)
        for one, own in said.items()
        for resolved in [_resolved(one, own.values())]
        for image, labels in own.items()
        if (verdict := _verdict(list(standing(labels).values()), resolved))
    }
    if changed := {row[0] for row in before ^ after}:
        stored.delete()
        bulk.insert(Verdict, ("synset_id", "image_id", "mark", "choice_id", "trains"), after)
        revisions.advance({synset.owner, *(one for one in said if one.pk in changed)})


def _resolved(synset: Synset, said: Iterable[list[ExpertLabel]]) -> dict[int, int]:
    """A choice's id → that of the one that it counts as. Any set of tags is a choice."""
    if synset.has_tags:
        return {label.choice_id: label.choice_id for labels in said for label in labels if label.choice_id}
    return {pk: synset.current.choices[index]["id"] for pk, index in synset.current.choice_index.items()}


def _verdict(words: list[ExpertLabel], resolved: dict[int, int]) -> tuple[str, int | None, bool] | None:
    words = [word for word in words if word.choice_id is None or word.choice_id in resolved]
    # One who could not see the image has no quarrel with one who could.
    words = [word for word in words if word.mark != Mark.UNSEEN] or words
    opinions = {(word.mark, resolved.get(word.choice_id or 0)) for word in words}
    if len(opinions) != 1:
        return (Mark.DISPUTED.value, None, False) if opinions else None
    ((mark, choice),) = opinions
    teaches = choice is not None or mark == Mark.NO_CHOICE
    return mark, choice, teaches and any(word.source != LabelPurpose.AUDIT for word in words)


def choices_at(synset: Synset, image_ids: Iterable[int], moment: datetime) -> dict[int, int]:
    """An image's id → the id of the choice that experts had given it by then. Not for tags."""
    earlier = synset.expert_labels.filter(created__lt=moment).exclude(undone__lt=moment)
    said, resolved = _by_image(earlier, image_ids), _resolved(synset, [])
    found = {image: _verdict(list(standing(labels).values()), resolved) for image, labels in said.items()}
    return {image: verdict[1] for image, verdict in found.items() if verdict and verdict[1]}


def choices_on(snapshot: Snapshot, verdicts: QuerySet[Verdict]) -> tuple[Ints, Ints]:
    """Of the verdicts whose image and choice the snapshot has: their rows, and their choices' places."""
    index = snapshot.choice_index
    said = list(verdicts.filter(choice__in=index).values_list("image", "choice"))
    rows = snapshot.image_rows([image for image, _ in said])
    places = np.array([index[choice or 0] for _, choice in said], dtype=np.int32)
    return rows[rows >= 0], places[rows >= 0]


def training_labels(synset: Synset, snapshot: Snapshot | None = None) -> Ints:
    """The expert labels that a run learns from, as an array over a snapshot's images: by default, the current one's."""
    snapshot = snapshot or synset.current
    rows, places = choices_on(snapshot, synset.verdicts.filter(trains=True))
    labels = np.full(snapshot.image_count, UNLABELLED, dtype=np.int16)
    labels[rows] = places
    return labels
