"""Recording an expert's answers on an audit's sample."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from aggregation.choices import fold
from crowdweb.accounts.models import User
from crowdweb.experts import experts, verdicts
from crowdweb.experts.audits import judges, sampling
from crowdweb.experts.audits.models import Audit, Finding, Judgement, Sample
from crowdweb.experts.experts import Answer
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import Mark, Source
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Synset


def resolve(audit: Audit, labels: Sequence[tuple[str, str]]) -> list[tuple[int, Answer]]:
    """(image key, label) pairs as (image id, answer). A sampled image may have lost its votes since."""
    answers = experts.answers_by_name(audit.synset)
    ids = images.ids_by_key(audit.synset, [key for key, _ in labels])
    drawn = set(audit.samples.values_list("image", flat=True))
    resolved: dict[int, Answer] = {}
    for number, (key, label) in enumerate(labels, start=1):
        if ids.get(key) not in drawn:
            raise InputError(f"Item {number}: the image {key!r} is not in this audit's sample.")
        if fold(label) not in answers:
            raise InputError(
                f"Item {number}: {label!r} is not a label here. Use one of: {', '.join(answers)}."
            )
        if resolved.setdefault(ids[key], answers[fold(label)]) != answers[fold(label)]:
            raise InputError(f"Item {number}: the image {key!r} was already given another label.")
    return list(resolved.items())


@transaction.atomic
def judge(
    audit: Audit, user: User, answers: Sequence[tuple[int, Answer]], given: datetime | None = None
) -> None:
    """Save (image id, answer) pairs. They also correct the final labels, but no run learns from them."""
    synset = audit.synset
    synset.lock()
    if given:
        newer = Judgement.objects.filter(sample__audit=audit, user=user, given__gt=given)
        replaced = set(newer.values_list("sample__image", flat=True))
        answers = [pair for pair in answers if pair[0] not in replaced]
    ids = [image for image, _ in answers]
    samples = {sample.image_id: sample for sample in audit.samples.filter(image__in=bulk.among(ids))}
    unsettled = set()
    for image, answer in answers:
        if image not in samples:
            if answer == experts.CLEARED:
                continue  # A stand-in that was taken back before its own undo arrived.
            raise InputError("That image is not in this audit's sample. Load the page again.")
        sample = samples[image]
        before = sample.finding
        _record(sample, user, answer, None if answer == experts.CLEARED else _finding(audit, answer), given)
        if (before == Finding.UNSEEN) != (sample.finding == Finding.UNSEEN) or sample.spare:
            unsettled.add(sample.cell)
    for cell in sorted(unsettled):
        sampling.keep_whole(audit, cell)
    correct_labels(synset, user, [pair for pair in answers if pair[0] in samples], audit.created, given)


def correct_labels(
    synset: Synset, user: User, answers: Sequence[tuple[int, Answer]], since: datetime, given: datetime | None
) -> None:
    """Carry the marks of an audit that began at `since` into the final labels. The caller holds the lock.

    Clearing a mark, or not seeing the picture, must not cost a label that the expert gave elsewhere.
    """
    withdrawn = {image for image, answer in answers if answer.mark in (Mark.CLEARED, Mark.UNSEEN)}
    if withdrawn:
        own = synset.expert_labels.filter(user=user, source=Source.AUDIT, created__gte=since)
        own.filter(image__in=bulk.among(withdrawn), undone=None).update(undone=timezone.now())
        verdicts.refresh(synset, withdrawn)
    rows = synset.current.image_rows([image for image, _ in answers])
    unseen = {image for image, answer in answers if answer.mark == Mark.UNSEEN}
    unmarked = unseen - set(
        synset.verdicts.filter(image__in=bulk.among(unseen)).values_list("image", flat=True)
    )
    passed_over = withdrawn - unmarked
    said = [pair for pair, row in zip(answers, rows, strict=True) if row >= 0 and pair[0] not in passed_over]
    keys.label(synset, user, said, source=Source.AUDIT, given=given)


def _record(
    sample: Sample, user: User, answer: Answer, finding: Finding | None, given: datetime | None
) -> None:
    sample.judgements.filter(user=user).delete()
    if finding:
        sample.judgements.create(
            user=user, answer=answer.value, finding=finding, given=given or timezone.now()
        )
    sample.finding = judges.agreed(set(sample.judgements.values_list("finding", flat=True)))
    sample.save(update_fields=["finding"])


def _finding(audit: Audit, answer: Answer) -> Finding:
    """Answers come in today's choices, which may have been merged or ignored since the run."""
    if answer.mark != Mark.LABELLED:
        return Finding(answer.mark)
    then, today = audit.run.seen.choice_index, audit.synset.current.choice_index
    positive = {today.get(pk) for pk, place in then.items() if place == audit.choice} - {None}
    if not positive or any(today.get(pk) in positive for pk, place in then.items() if place != audit.choice):
        raise InputError(
            f"The choice {audit.choice_name!r} was merged or ignored after this run. Undo that to go on, "
            "or audit a newer run."
        )
    return Finding.POSITIVE if today.get(answer.choice_id or 0) in positive else Finding.NEGATIVE
