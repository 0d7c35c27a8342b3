"""A reviewer's labels: saving them, taking them back, and saying where each image then stands."""

import uuid
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import models, transaction
from django.db.models import Count, QuerySet

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.experts import experts, verdicts
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import ExpertLabel, LabelPurpose, Mark, Verdict
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset


@dataclass(frozen=True)
class ImageStanding:
    """What experts' labels on an image add up to. The default is that of an image nobody has judged."""

    mark: str = ""
    #: The `Option.value` of the verdict.
    value: str = ""
    text: str = ""
    #: Each expert's word that still stands.
    words: list[ExpertLabel] = field(default_factory=list)
    #: The name of the choice that they agree on.
    label: str = ""

    @property
    def disputed(self) -> bool:
        return self.mark == Mark.DISPUTED


def author(label: ExpertLabel) -> str:
    return str(label.user or "an import")


def history(synset: Synset) -> QuerySet[ExpertLabel]:
    """All that experts have said, the newest first."""
    return synset.expert_labels.select_related("user", "choice", "image").order_by("-pk")


class Status(models.TextChoices):
    """Where one expert label stands today."""

    COUNTS = "counts", "Counts"
    DISPUTED = "disputed", "Disputed"
    REPLACED = "replaced", "Replaced"
    #: It says that the image can't be seen while another expert saw it, or its choice is ignored.
    SET_ASIDE = "set_aside", "Set aside"
    #: It only takes an earlier label back.
    CLEARS = "clears", "Takes a label back"
    UNDONE = "undone", "Undone"


def annotated(synset: Synset, labels: QuerySet[ExpertLabel]) -> list[ExpertLabel]:
    """Each gets its `status`, and `together`: how many labels an undo of its action would take back."""
    found: list[Any] = list(labels)
    now, offered = standings(synset, list({label.image_id for label in found})), synset.current.choice_index
    siblings = ExpertLabel.objects.filter(action__in={label.action for label in found}, undone=None)
    sizes = dict(siblings.values_list("action").annotate(size=Count("pk")))
    for label in found:
        label.together = sizes.get(label.action, 0)
        label.status = _status(label, now[label.image_id], None if synset.has_tags else offered)
    return found


def _status(label: ExpertLabel, standing: ImageStanding, offered: Container[int] | None) -> Status:
    if label.undone:
        return Status.UNDONE
    if label.mark == Mark.CLEARED:
        return Status.CLEARS
    if label not in standing.words:
        return Status.REPLACED
    unseen = label.mark == Mark.UNSEEN != standing.mark
    if unseen or (label.choice_id and offered is not None and label.choice_id not in offered):
        return Status.SET_ASIDE
    return Status.DISPUTED if standing.disputed else Status.COUNTS


def disputes(synset: Synset) -> QuerySet[Verdict]:
    return synset.verdicts.filter(mark=Mark.DISPUTED).select_related("image").order_by("image")


def standings(synset: Synset, image_ids: Sequence[int]) -> dict[int, ImageStanding]:
    said = defaultdict(list)
    for label in history(synset).filter(image__in=bulk.among(image_ids), undone=None).reverse():
        said[label.image_id].append(label)
    found = {pk: ImageStanding(words=list(verdicts.standing(said[pk]).values())) for pk in image_ids}
    for verdict in synset.verdicts.filter(image__in=bulk.among(image_ids)).select_related("choice"):
        words = found[verdict.image_id].words
        text = f"Expert: {verdict}"
        if verdict.mark == Mark.DISPUTED:
            text = "Disputed: " + ", ".join(f"{author(word)} says {word}" for word in words)
        value = experts.Answer(verdict.mark, verdict.choice_id).value
        found[verdict.image_id] = ImageStanding(
            verdict.mark, value, text, words, str(verdict) if verdict.choice_id else ""
        )
    return found


@transaction.atomic
def judge(
    synset: Synset,
    user: User,
    answers: Sequence[tuple[int, experts.Answer]],
    note: str,
    settles: bool,
    keeps: bool = False,
    source: LabelPurpose = LabelPurpose.REVIEW,
) -> uuid.UUID | None:
    """Save a reviewer's answers as one action, and return its id. None if they had said all that before.

    With `keeps` the answers leave alone what an expert has decided: they confirm a run's labels, or fill a region.
    """
    synset.lock()
    if keeps:
        decided = synset.verdicts.filter(image__in=bulk.among(image for image, _ in answers))
        spared = set(
            (decided.exclude(mark=Mark.DISPUTED) if settles else decided).values_list("image", flat=True)
        )
        answers = [(image, answer) for image, answer in answers if image not in spared]
    if settles:
        # Somebody may have settled some first, with a label that this reviewer has not seen.
        still = disputes(synset).filter(image__in=bulk.among(image for image, _ in answers)).count()
        if 0 < still < len(answers):
            raise InputError("Some of these disputes are already settled. Load the page again.")
    action, _ = keys.label(synset, user, answers, source, note=note, settles=settles)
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
    ids = list(labels.filter(undone=None).values_list("image", flat=True))
    experts.undo(synset, action)
    keys.keep_whole(synset)
    keys.run_soon(synset, hurry=True)
    return ids
