"""True labels that came with an import. They become expert labels, or only score the runs."""

import uuid
from collections.abc import Iterable, Mapping

import numpy as np
from django.core.cache import cache
from django.db.models import QuerySet

from aggregation.votes import UNLABELLED
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.imports.models import Import, State, Truth
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Arrays, Synset
from crowdweb.synsets.models.arrays import Table, table

#: How answers that are no choice are stored.
MARKS: dict[str, int] = {Mark.AMBIGUOUS: -1, Mark.UNSEEN: -2, Mark.CLEARED: -3, Mark.NO_CHOICE: -4}
_ANSWERS = {code: Answer(mark) for mark, code in MARKS.items()}


def accuracy(run: Run) -> tuple[int, int] | None:
    """How many of a finished run's labels agree with the imported truth, and of how many. None if there is none.

    Images on which the run saw an expert's label are left out, and so are those whose truth is none of its
    choices. After the first call it costs one query.
    """
    truths = list(_live(run.synset_id).filter(action=None))
    if not truths or run.arrays_id is None:
        return None
    key = f"accuracy:{run.pk}:{run.created.timestamp()}:{hash(tuple(truth.pk for truth in truths))}"
    score = cache.get_or_set(key, lambda: _score(run, _merged(truths)), timeout=None)
    return score if score and score[1] else None


def _score(run: Run, labels: Table) -> tuple[int, int]:
    index = run.seen.choice_index
    answers, which = np.unique(labels["answer"], return_inverse=True)
    true = np.array([index.get(answer, -1) for answer in answers.tolist()])[which]
    rows = run.seen.image_rows(labels["image"])
    usable = (rows >= 0) & (true >= 0)
    found = run.results.take("images", rows[usable])
    right = (found["label"] == true[usable])[found["expert"] == UNLABELLED]
    return int(right.sum()), len(right)


def record(source: Import, synset: Synset, answers: Mapping[int, int], trains: bool) -> int:
    """Inside the import's last transaction, keep image id → answer. Returns how many are news."""
    labels = table(image=np.array(list(answers), np.int64), answer=np.array(list(answers.values()), np.int64))
    labels = np.sort(labels, order="image")
    earlier = _live(synset.pk).filter(action__isnull=not trains)
    before = _merged(earlier.filter(source__created_by=source.created_by) if trains else earlier)
    # What an earlier table said is not said again, or a repeated file would overrule later corrections.
    said = set(before.tolist())
    news = [pair for pair in labels.tolist() if pair not in said]
    arrays = Arrays.store(source.project_id, {"labels": labels})
    truth = source.truths.create(synset=synset, arrays=arrays, action=uuid.uuid4() if trains else None)
    if trains and synset.snapshot:
        _say(truth, synset, news)
    return len(news)


def take_back(source: Import) -> list[Synset]:
    """Inside the transaction that undoes `source`. Labels that other tables hold too stay, as theirs.

    Gives the synsets that it had given expert labels.
    """
    synsets = []
    for truth in source.truths.exclude(action=None).select_related("synset"):
        assert truth.action
        synset = truth.synset
        synsets.append(synset)
        ours = synset.expert_labels.filter(action=truth.action, undone=None).values_list("image", flat=True)
        later = synset.expert_labels.filter(user=source.created_by, undone=None).exclude(action=truth.action)
        images = set(ours) - set(later.filter(created__gt=source.created).values_list("image", flat=True))
        experts.undo(synset, truth.action)
        if synset.snapshot is None:
            continue
        heirs = _live(synset.pk).exclude(action=None).filter(source__created_by=source.created_by)
        for heir in heirs.reverse():
            held = [pair for pair in heir.arrays.read("labels").tolist() if pair[0] in images]
            _say(heir, synset, held)
            images -= {image for image, _ in held}
    return synsets


def _say(truth: Truth, synset: Synset, labels: list[tuple[int, int]]) -> None:
    rows = synset.current.image_rows([image for image, _ in labels])
    choices = synset.current.choice_index
    answers = [
        (image, _ANSWERS.get(answer) or Answer(Mark.LABELLED, answer))
        for (image, answer), row in zip(labels, rows, strict=True)
        if row >= 0 and (answer in choices or answer in _ANSWERS or synset.has_tags)
    ]
    experts.record(synset, truth.source.created_by, answers, LabelPurpose.IMPORT, action=truth.action)


def _live(synset_id: int) -> QuerySet[Truth]:
    live = Truth.objects.filter(synset_id=synset_id, source__state=State.DONE)
    return live.select_related("arrays").order_by("pk")


def _merged(truths: Iterable[Truth]) -> Table:
    """Each image's latest answer."""
    nothing = table(image=np.empty(0, np.int64), answer=np.empty(0, np.int64))
    labels = np.concatenate([nothing, *(truth.arrays.read("labels") for truth in truths)])[::-1]
    return labels[np.unique(labels["image"], return_index=True)[1]]
