"""Recording experts' answers. An answer is the place of one of the release's own choices, or a mark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from aggregation import InputError
from aggregation.choices import fold
from crowdweb.accounts.models import User
from crowdweb.experts import experts
from crowdweb.experts.audits import judges
from crowdweb.experts.audits.judging import correct_labels
from crowdweb.experts.models import Mark
from crowdweb.releases.auditing import sampling
from crowdweb.releases.models import Drawn, Part, ReleaseAudit, ReleaseJudgement
from crowdweb.synsets import bulk, images
from crowdweb.synsets.models import Image, Synset

MARKS = (Mark.AMBIGUOUS.value, Mark.UNSEEN.value, Mark.CLEARED.value)


def parts_of(audit: ReleaseAudit) -> dict[int, Part]:
    """The synsets that the sample touches, by the part's id."""
    return {part.pk: part for part in Part.objects.filter(pk__in=audit.sample.values("part")).order_by("pk")}


def name_of(answer: str, part: Part) -> str:
    return part.choices[int(answer)] if answer.isdigit() else answer


def resolve(audit: ReleaseAudit, marks: Sequence[Mapping[str, Any]]) -> dict[int, str]:
    """The API's marks as the drawn label's id → answer. A synset goes by its name, else its key, else its id."""
    parts, by_image = parts_of(audit), defaultdict(list)
    for pk, part_id, key in audit.sample.values_list("pk", "part", "key"):
        by_image[key].append((pk, parts[part_id]))
    # A choice wins over a mark of the same name.
    answers = {
        part.pk: {mark: mark for mark in MARKS} | {fold(name): str(i) for i, name in enumerate(part.choices)}
        for part in parts.values()
    }
    for (key, part_id), own_key in _own_keys(marks, parts, set(by_image)).items():
        by_image[key] += [(pk, part) for pk, part in by_image[own_key] if part.pk == part_id]
    resolved: dict[int, str] = {}
    for number, mark in enumerate(marks, start=1):
        image, synset, label = mark["image"], mark["synset"], mark["label"]
        drawn = [(pk, part) for pk, part in by_image[image] if mark.get("synset_key", part.key) == part.key]
        found = next(
            (
                named
                for field in ("name", "key", "synset_id")
                if (named := [(pk, part) for pk, part in drawn if str(getattr(part, field)) == synset])
            ),
            [],
        )
        if not found:
            raise InputError(
                f"Item {number}: the image {image!r} of {synset!r} is not in this audit's sample."
            )
        if len(found) > 1:
            raise InputError(f"Item {number}: several synsets are named {synset!r}. Send `synset_key` too.")
        ((pk, part),) = found
        if (answer := answers[part.pk].get(fold(label))) is None:
            names = ", ".join([*part.choices[:20], *["…"] * (len(part.choices) > 20), *MARKS])
            raise InputError(f"Item {number}: {label!r} is not a label of {synset!r}. Use one of: {names}.")
        if resolved.setdefault(pk, answer) != answer:
            raise InputError(f"Item {number}: the image {image!r} was already given another label.")
    return resolved


def _own_keys(
    marks: Sequence[Mapping[str, Any]], parts: Mapping[int, Part], sampled: set[str]
) -> dict[tuple[str, int], str]:
    """(key, part's id) → the image's own key, for marks that name an image as its votes do."""
    asked = defaultdict(set)
    for mark in marks:
        if mark["image"] not in sampled:
            asked[mark["synset"]].add(mark["image"])
    found: dict[tuple[str, int], int] = {}
    for part in parts.values() if asked else ():
        keys = asked[part.name] | asked[part.key] | asked[str(part.synset_id)]
        if keys and part.synset:
            found |= {(key, part.pk): pk for key, pk in images.ids_by_key(part.synset, keys).items()}
    own = dict(Image.objects.filter(pk__in=bulk.among(set(found.values()))).values_list("pk", "key"))
    return {named: own[pk] for named, pk in found.items() if own[pk] != named[0]}


@transaction.atomic
def judge(audit: ReleaseAudit, user: User, answers: Mapping[int, str], given: datetime | None = None) -> None:
    """Save the drawn label's id → answer. The release stays as it is, and today's final labels are corrected."""
    if not ReleaseAudit.objects.select_for_update(no_key=True).filter(pk=audit.pk).exists():
        raise InputError("The audit has been deleted.")
    if given:
        newer = ReleaseJudgement.objects.filter(drawn__audit=audit, user=user, given__gt=given)
        replaced = set(newer.values_list("drawn", flat=True))
        answers = {pk: answer for pk, answer in answers.items() if pk not in replaced}
    drawn = list(audit.sample.filter(pk__in=bulk.among(answers)))
    parts = Part.objects.defer("card").in_bulk({one.part_id for one in drawn})
    # A stand-in may have been taken back before its own undo arrived.
    if any(answers[pk] != Mark.CLEARED for pk in answers.keys() - {one.pk for one in drawn}):
        raise InputError("That image is not in this audit's sample. Load the page again.")
    if any(
        answers[one.pk] not in (*MARKS, *map(str, range(len(parts[one.part_id].choices)))) for one in drawn
    ):
        raise InputError("That is not one of the synset's choices. Load the page again.")

    judgements = ReleaseJudgement.objects.filter(drawn__in=bulk.among(answers))
    judgements.filter(user=user).delete()
    ReleaseJudgement.objects.bulk_create(
        ReleaseJudgement(drawn_id=pk, user=user, answer=answer, given=given or timezone.now())
        for pk, answer in answers.items()
        if answer != Mark.CLEARED
    )
    said = defaultdict(list)
    for pk, answer in judgements.values_list("drawn", "answer"):
        said[pk].append(answer)
    findings = {one.pk: judges.agreed(said[one.pk]) for one in drawn}
    bulk.update(Drawn, "finding", findings)
    for stratum in {
        one.stratum for one in drawn if one.spare or Mark.UNSEEN in (one.finding, findings[one.pk])
    }:
        sampling.keep_whole(audit, stratum)
    _correct_labels(audit, user, [(one, parts[one.part_id], answers[one.pk]) for one in drawn], given)


def _correct_labels(
    audit: ReleaseAudit, user: User, judged: Sequence[tuple[Drawn, Part, str]], given: datetime | None
) -> None:
    """Wherever the synset, the image and a choice of that name are still there."""
    by_synset = defaultdict(list)
    for one, part, answer in judged:
        if part.synset_id:
            by_synset[part.synset_id].append((one.key, part, answer))
    # In the order of their ids, so that two requests never wait for each other's locks.
    for synset in Synset.objects.visible().filter(pk__in=bulk.among(by_synset)).order_by("pk"):
        today = {fold(choice["name"]): choice["id"] for choice in synset.current.choices}
        answers = []
        ids = Image.ids_in(synset.image_set_id, (key for key, _, _ in by_synset[synset.pk]))
        for key, part, answer in by_synset[synset.pk]:
            if not (image := ids.get(key)):
                continue
            if answer in MARKS:
                answers.append((image, experts.Answer(answer)))
            elif choice := today.get(fold(name_of(answer, part))):
                answers.append((image, experts.Answer(Mark.LABELLED, choice)))
        synset.lock()
        correct_labels(synset, user, answers, audit.created, given)
