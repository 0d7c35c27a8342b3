"""Saving a reviewer's labels, and taking them back."""

import uuid
from collections.abc import Sequence

from django.db import transaction

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset


@transaction.atomic
def judge(
    synset: Synset,
    user: User,
    answers: Sequence[tuple[int, Answer]],
    source: LabelPurpose = LabelPurpose.REVIEW,
    keeps: bool = False,
) -> uuid.UUID | None:
    """Save a reviewer's answers as one action, and return its id. None if they had said all that before.

    With `keeps` the answers leave alone what an expert has decided: they confirm a run's labels, or fill a region.
    """
    synset.lock()
    settles = any(answer.settles for _, answer in answers)
    decided = synset.verdicts.filter(image__in=bulk.among(image for image, _ in answers))
    marks = dict(decided.values_list("image", "mark"))
    disputed = {image for image, mark in marks.items() if settles and mark == Mark.DISPUTED}
    if keeps:
        answers = [(image, answer) for image, answer in answers if image not in marks or image in disputed]
    # Somebody may have settled some first, with a label that this reviewer has not seen.
    if 0 < len(disputed) < len(answers):
        raise InputError("Some of these disputes are already settled. Load the page again.")
    action, _ = keys.label(synset, user, answers, source)
    return action if synset.expert_labels.filter(action=action).exists() else None


@transaction.atomic
def undo(synset: Synset, user: User, action: uuid.UUID) -> list[int]:
    """Take back one of the user's own actions. Returns the ids of its images; none if it was undone before."""
    synset.lock()
    labels = synset.expert_labels.filter(action=action, user=user)
    if not labels.exists():
        raise InputError(
            "That action holds no label of yours in this synset. Only its author can undo a label."
        )
    if labels.filter(source=LabelPurpose.AUDIT).exists():
        raise InputError("That label belongs to an audit. Change it there, or overrule it.")
    ids = experts.undo(synset, action)
    keys.keep_whole(synset)
    keys.run_soon(synset, hurry=True)
    return ids
