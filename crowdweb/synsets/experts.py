"""Recording and undoing what experts say."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from aggregation.choices import fold, is_pair
from crowdweb.accounts.models import User
from crowdweb.synsets import verdicts
from crowdweb.synsets.models import ExpertLabel, Image, Mark, Source, Synset


@dataclass(frozen=True)
class Answer:
    """A choice, or a mark that is no choice."""

    mark: str
    choice_id: int | None = None

    @property
    def value(self) -> str:
        """How forms and scripts send it. A choice goes by its id, as its name could be "ambiguous"."""
        return str(self.choice_id or self.mark)


@dataclass(frozen=True)
class Option:
    """A button on a page, and its key."""

    value: str
    label: str
    key: str


CLEARED = Answer(Mark.CLEARED)
_MARKS = {mark.value: Answer(mark) for mark in (Mark.AMBIGUOUS, Mark.UNSEEN, Mark.CLEARED)}


def options(synset: Synset) -> list[Option]:
    """What an expert can answer: Y and N for a yes and a no, else digits; then A and X."""
    choices = synset.current.choices
    folded = [fold(choice["name"]) for choice in choices]
    if len(folded) == 2 and (is_pair(*folded) or is_pair(*folded[::-1])):
        folded = ["no", "yes"] if is_pair(*folded) else ["yes", "no"]
    # Choices that are digits answer to themselves; "3" on the key 4 would be a trap.
    digits = folded if all(name.isascii() and name.isdigit() for name in folded) else None
    width = len(str(len(choices)))
    result = [
        Option(
            str(choice["id"]),
            choice["name"],
            {"yes": "y", "no": "n"}.get(name) or (digits[i] if digits else str(i + 1).zfill(width)),
        )
        for i, (choice, name) in enumerate(zip(choices, folded, strict=True))
    ]
    result.sort(key=lambda option: {"y": 0, "n": 1}.get(option.key, 2))
    return [*result, Option(Mark.AMBIGUOUS, "Ambiguous", "a"), Option(Mark.UNSEEN, "Can't see it", "x")]


def answer_by_value(synset: Synset, value: str) -> Answer:
    """The answer that an `Option` or `Answer.value` stands for."""
    answers = {str(pk): Answer(Mark.LABELLED, pk) for pk in synset.current.choice_index} | _MARKS
    if value not in answers:
        raise InputError("That is not one of this synset's choices. Load the page again.")
    return answers[value]


def answers_by_name(synset: Synset) -> dict[str, Answer]:
    """Folded name → answer. A choice wins over a mark of the same name."""
    return _MARKS | {
        fold(choice["name"]): Answer(Mark.LABELLED, choice["id"]) for choice in synset.current.choices
    }


def resolve(synset: Synset, labels: Sequence[tuple[str, str]]) -> list[tuple[int, Answer]]:
    """(image key, label) pairs as (image id, answer), or the first one's fault."""
    answers = answers_by_name(synset)
    ids = Image.ids_by_key(synset.project_id, (key for key, _ in labels))
    rows = synset.current.image_rows([ids.get(key, 0) for key, _ in labels])
    resolved: dict[int, Answer] = {}
    for number, ((key, label), row) in enumerate(zip(labels, rows, strict=True), start=1):
        if row < 0:
            raise InputError(f"Item {number}: the image {key!r} has no votes in this synset.")
        if fold(label) not in answers:
            names = ", ".join([*synset.current.choice_names, *_MARKS])
            raise InputError(f"Item {number}: {label!r} is not a label here. Use one of: {names}.")
        if resolved.setdefault(ids[key], answers[fold(label)]) != answers[fold(label)]:
            raise InputError(f"Item {number}: the image {key!r} was already given another label.")
    return list(resolved.items())


@transaction.atomic
def record(
    synset: Synset,
    user: User | None,
    answers: Sequence[tuple[int, Answer]],
    source: Source,
    *,
    note: str = "",
    settles: bool = False,
    action: uuid.UUID | None = None,
) -> uuid.UUID:
    """Save (image id, answer) pairs as one action, and return its id. Saying the same again adds nothing."""
    synset.lock()
    action = action or uuid.uuid4()
    ids = [image for image, _ in answers]
    if (synset.current.image_rows(ids) < 0).any():
        raise InputError("That image has no votes in this synset.")
    histories = verdicts.histories(synset, ids)
    # Only a dispute can be settled. Anywhere else it would wipe out a label that its author never contested.
    disputed = synset.verdicts.filter(mark=Mark.DISPUTED).values_list("image", flat=True)
    settled = set(disputed) if settles else set()
    labels = []
    for image, answer in answers:
        last = verdicts.standing(histories.get(image, [])).get(user.pk if user else None)
        same = answer == (Answer(last.mark, last.choice_id) if last else CLEARED)
        starts_training = last and last.source == Source.AUDIT and source != Source.AUDIT
        if not same or note or image in settled or starts_training:
            labels.append(
                ExpertLabel(
                    synset=synset,
                    image_id=image,
                    user=user,
                    source=source,
                    mark=answer.mark,
                    choice_id=answer.choice_id,
                    note=note,
                    settles=image in settled,
                    action=action,
                )
            )
    ExpertLabel.objects.bulk_create(labels, batch_size=1000)
    verdicts.refresh(synset, (label.image_id for label in labels))
    return action


@transaction.atomic
def undo(synset: Synset, action: uuid.UUID) -> int:
    """Take back an action's labels, which stay in the history. Returns how many."""
    synset.lock()
    labels = synset.expert_labels.filter(action=action, undone=None)
    ids = list(labels.values_list("image", flat=True))
    labels.update(undone=timezone.now())
    verdicts.refresh(synset, ids)
    return len(ids)
