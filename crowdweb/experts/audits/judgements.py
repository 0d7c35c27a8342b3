"""Recording experts' marks on an audit's sample. A mark is the value of an `Offer`, or one of `MARKS`."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.experts import verdicts
from crowdweb.experts.answers import Answer
from crowdweb.experts.audits import judges, questions, samples
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.audits.questions import MARKS, Question
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import ExpertLabel, LabelPurpose, Mark, SampledImage
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Image, Synset


def resolve(audit: Audit, marks: Sequence[Mapping[str, Any]]) -> dict[int, str]:
    """The API's marks as the drawn image's id → mark."""
    asked = questions.of(audit)
    drawn = {(one.part_id, one.shown.key): one.pk for one in audit.sample.select_related("image")}
    names = [(mark.get("synset"), mark.get("synset_key")) for mark in marks]
    candidates = {named: _named(asked, *named) for named in set(names)}
    unknown = defaultdict(set)
    for mark, named in zip(marks, names, strict=True):
        for part in chain.from_iterable(candidates[named]):
            if (part, mark["image"]) not in drawn:
                unknown[part].add(mark["image"])
    for part, keys_given in unknown.items():
        own = _own_keys(asked[part], keys_given)
        drawn |= {(part, given): drawn[part, key] for given, key in own.items() if (part, key) in drawn}

    resolved: dict[int, str] = {}
    for number, (mark, named) in enumerate(zip(marks, names, strict=True), start=1):
        image, synset, label = mark["image"], mark.get("synset"), mark["label"]
        holding = ([part for part in parts if (part, image) in drawn] for parts in candidates[named])
        found, of = next(filter(None, holding), []), f" of {synset!r}" if synset else ""
        if not found:
            raise InputError(f"Item {number}: the image {image!r}{of} is not in this audit's sample.")
        if len(found) > 1:
            raise InputError(f"Item {number}: several synsets are named {synset!r}. Send `synset_key` too.")
        question = asked[found[0]]
        if (value := question.value_of(label)) is None:
            offered = [offer.name for offer in question.offers.values()]
            listed = ", ".join([*offered[:20], *["…"] * (len(offered) > 20), *MARKS])
            raise InputError(f"Item {number}: {label!r} is not a label{of or ' here'}. Use one of: {listed}.")
        if resolved.setdefault(drawn[found[0], image], value) != value:
            raise InputError(f"Item {number}: the image {image!r} was already given another label.")
    return resolved


def _named(asked: Mapping[int | None, Question], name: str | None, key: str | None) -> list[list[int | None]]:
    """The parts that a mark may mean: by their name, else by their key, else by their synset's id."""
    parts = [q.part for q in asked.values() if q.part and key in (None, q.part.key)]
    if name is None:
        return [[None]]
    return [[p.pk for p in parts if str(getattr(p, field)) == name] for field in ("name", "key", "synset_id")]


def _own_keys(question: Question, names: set[str]) -> dict[str, str]:
    """For marks that name an image as its votes do."""
    ids = images.ids_by_key(question.synset, names) if question.synset else {}
    own = dict(Image.objects.filter(pk__in=bulk.among(ids.values())).values_list("pk", "key"))
    return {name: own[pk] for name, pk in ids.items()}


@transaction.atomic
def judge(audit: Audit, user: User, values: Mapping[int, str], given: datetime | None = None) -> int:
    """Save the drawn image's id → mark. They also correct today's final labels, but no run learns from them.

    Returns how many could not, because their synset now ignores their choice.
    """
    if not Audit.objects.select_for_update(no_key=True).filter(pk=audit.pk).exists():
        raise InputError("The audit has been deleted.")
    if given:
        newer = ExpertLabel.objects.filter(drawn__audit=audit, user=user, created__gt=given)
        replaced = set(newer.values_list("drawn", flat=True))
        values = {pk: value for pk, value in values.items() if pk not in replaced}
    drawn, asked = list(audit.sample.filter(pk__in=bulk.among(values))), questions.of(audit)
    # A stand-in may have been taken back before its own undo arrived.
    if any(values[pk] != Mark.CLEARED for pk in values.keys() - {one.pk for one in drawn}):
        raise InputError("That image is not in this audit's sample. Load the page again.")
    if not all(values[one.pk] in MARKS or asked[one.part_id].offer(values[one.pk]) for one in drawn):
        raise InputError("That is not one of the synset's choices. Load the page again.")

    marks = ExpertLabel.objects.filter(drawn__in=bulk.among(one.pk for one in drawn))
    marks.filter(user=user, synset=None).delete()
    marks.filter(user=user).update(drawn=None)
    by_part = defaultdict(list)
    for one in drawn:
        by_part[one.part_id].append((one, values[one.pk]))
    # In the order of their synsets' ids, so that two requests never wait for each other's locks.
    for part in sorted(by_part, key=lambda part: getattr(asked[part].synset, "pk", 0)):
        _record(asked[part], user, by_part[part], given)

    said = defaultdict(list)
    for pk, answer in marks.values_list("drawn", "answer"):
        said[pk].append(answer)
    findings = {one.pk: judges.agreed(said[one.pk]) for one in drawn}
    bulk.update(SampledImage, "finding", findings)
    for stratum in {o.stratum for o in drawn if o.spare or Mark.UNSEEN in (o.finding, findings[o.pk])}:
        samples.keep_whole(audit, stratum)
    chosen = [(asked[one.part_id], values[one.pk]) for one in drawn if values[one.pk] not in MARKS]
    return sum(bool(of.synset and (offer := of.offer(value)) and not offer.today) for of, value in chosen)


def _record(
    question: Question, user: User, marks: Sequence[tuple[SampledImage, str]], given: datetime | None
) -> None:
    """One row for each mark. It is the synset's too where it corrects a label there."""
    synset, corrections = question.synset, {}
    offers = {value: offer for _, value in marks if (offer := question.offer(value))}
    if synset:
        ids = Image.ids_in(synset.image_set_id, (one.key for one, _ in marks if not one.image_id))
        image_of = {one.pk: one.image_id or ids.get(one.key, 0) for one, _ in marks}
        today = {mark: Answer(mark) for mark in MARKS}
        today |= {value: Answer(Mark.LABELLED, offer.today) for value, offer in offers.items() if offer.today}
        answers = [(image_of[one.pk], today[v]) for one, v in marks if image_of[one.pk] and v in today]
        action = _correct_labels(synset, user, answers, question.audit.created, given)
        rows = {label.image_id: label for label in synset.expert_labels.filter(action=action)}
        corrections = {pk: rows[image] for pk, image in image_of.items() if image in rows}
    others = []
    for one, value in marks:
        if value != Mark.CLEARED:
            label = corrections.get(one.pk) or ExpertLabel(
                user=user,
                source=LabelPurpose.AUDIT,
                mark=value if value in MARKS else Mark.LABELLED,
                action=uuid.uuid4(),
                created=given or timezone.now(),
            )
            label.drawn, label.answer = one, value if value in MARKS else offers[value].counts_as
            others += [] if label.pk else [label]
    ExpertLabel.objects.bulk_update(corrections.values(), ["drawn", "answer"], batch_size=200)
    ExpertLabel.objects.bulk_create(others, batch_size=500)


def _correct_labels(
    synset: Synset, user: User, answers: Sequence[tuple[int, Answer]], since: datetime, given: datetime | None
) -> uuid.UUID:
    """Carry the marks of an audit that began at `since` into the final labels, as one action.

    Clearing a mark, or not seeing the picture, must not cost a label that the expert gave elsewhere.
    """
    synset.lock()
    withdrawn = {image for image, answer in answers if answer.mark in (Mark.CLEARED, Mark.UNSEEN)}
    if withdrawn:
        own = synset.expert_labels.filter(user=user, source=LabelPurpose.AUDIT, created__gte=since)
        own.filter(image__in=bulk.among(withdrawn), undone=None).update(undone=timezone.now())
        verdicts.refresh(synset, withdrawn)
    rows = synset.current.image_rows([image for image, _ in answers])
    unseen = {image for image, answer in answers if answer.mark == Mark.UNSEEN}
    marked = synset.verdicts.filter(image__in=bulk.among(unseen)).values_list("image", flat=True)
    passed_over = withdrawn - (unseen - set(marked))
    said = [pair for pair, row in zip(answers, rows, strict=True) if row >= 0 and pair[0] not in passed_over]
    return keys.label(synset, user, said, source=LabelPurpose.AUDIT, given=given)[0]
