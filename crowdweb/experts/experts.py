"""Recording and undoing what experts say."""

import uuid
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.experts import verdicts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import ExpertLabel, LabelPurpose, Mark
from crowdweb.synsets.models import Synset

#: So many labels are saved in one request.
MAX_LABELS = 20_000
NO_SUCH_IMAGE = "That image is not in this synset."


@transaction.atomic
def record(
    synset: Synset,
    user: User | None,
    answers: Sequence[tuple[int, Answer]],
    source: LabelPurpose,
    *,
    action: uuid.UUID | None = None,
    given: datetime | None = None,
) -> uuid.UUID:
    """Save (image id, answer) pairs as one action, and return its id. Saying the same again adds nothing.

    `given` is for answers that may have waited on their way: they give way to what has been said since.
    """
    synset.lock()
    action = action or uuid.uuid4()
    ids = [image for image, _ in answers]
    if (synset.current.image_rows(ids) < 0).any():
        raise InputError(NO_SUCH_IMAGE)
    histories = verdicts.histories(synset, ids)
    # Only a dispute can be settled. Anywhere else it would wipe out a label that its author never contested.
    disputed = synset.verdicts.filter(mark=Mark.DISPUTED).values_list("image", flat=True)
    disputes = set(disputed) if any(answer.settles for _, answer in answers) else set()
    labels = []
    for image, answer in answers:
        if given and _superseded(histories.get(image, []), user, answer, given):
            continue
        last = verdicts.standing(histories.get(image, [])).get(user.pk if user else None)
        same, settles = answer == Answer.of(last), answer.settles and image in disputes
        starts_training = last and last.source == LabelPurpose.AUDIT and source != LabelPurpose.AUDIT
        # Since the same tags were last given, one of them may have been labelled alone.
        same = same and not (synset.has_tags and source == LabelPurpose.REVIEW and _overruled(synset, last))
        if not same or answer.note or settles or starts_training:
            labels.append(
                ExpertLabel(
                    synset=synset,
                    image_id=image,
                    user=user,
                    source=source,
                    mark=answer.mark,
                    choice_id=answer.choice_id,
                    note=answer.note,
                    settles=settles,
                    action=action,
                    created=given or timezone.now(),
                )
            )
    ExpertLabel.objects.bulk_create(labels, batch_size=1000)
    verdicts.refresh(synset, (label.image_id or 0 for label in labels))
    return action


def _overruled(question: Synset, label: ExpertLabel | None) -> bool:
    of_tags = ExpertLabel.objects.filter(synset__question=question, undone=None)
    return label is not None and of_tags.filter(image=label.image_id, pk__gt=label.pk).exists()


def _superseded(history: Sequence[ExpertLabel], user: User | None, answer: Answer, given: datetime) -> bool:
    """Whether an answer given at that time would replace or dispute a newer label, or reopen a settled dispute."""
    author = user.pk if user else None
    if any(label.created >= given and (label.user_id == author or label.settles) for label in history):
        return True
    return answer.mark not in (Mark.CLEARED, Mark.UNSEEN) and any(
        label.created > given and label.mark != Mark.UNSEEN and Answer.of(label) != answer
        for label in verdicts.standing(history).values()
    )


@transaction.atomic
def undo(synset: Synset, action: uuid.UUID) -> list[int]:
    """Take back an action's labels, which stay in the history. Returns the ids of their images."""
    synset.lock()
    labels = synset.expert_labels.filter(action=action, undone=None)
    ids = list(labels.values_list("image", flat=True))
    labels.update(undone=timezone.now())
    verdicts.refresh(synset, ids)
    return ids
