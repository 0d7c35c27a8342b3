"""Drawing an audit's sample, and keeping it at its size when images can't be seen."""

import secrets

import numpy as np
from django.db import transaction

from aggregation import InputError
from aggregation.choices import fold, is_pair
from aggregation.votes import UNLABELLED, Ints
from crowdweb.accounts.models import User
from crowdweb.experts.audits.models import CELLS, Audit, Finding, Sample
from crowdweb.runs.models import Run

DEFAULT_SIZE, MAX_SIZE = 100, 500


def usual_choice(names: list[str]) -> int | None:
    """The yes of a yes and a no. Any other choices leave it to the expert which one to audit."""
    if len(names) == 2 and (is_pair(*names) or is_pair(*names[::-1])):
        return int(is_pair(*names))
    return None


def start(run: Run, choice: str = "", sample_size: int = DEFAULT_SIZE, *, user: User | None) -> Audit:
    if run.arrays_id is None:
        raise InputError("Only a finished run can be audited.")
    audit = Audit(
        synset_id=run.synset_id,
        run=run,
        choice=_place_of(choice, run.seen.choice_names),
        sample_size=sample_size,
        seed=secrets.randbits(53),
        created_by=user,
    )
    ids, cell, expert = _images(audit)
    audit.cells, drawn = [], []
    for number in range(len(CELLS)):
        known = expert[(cell == number) & (expert != UNLABELLED)]
        positive = int(np.count_nonzero(known == audit.choice))
        size = int(np.count_nonzero(cell == number))
        audit.cells.append({"images": size, "known": [positive, 0, len(known) - positive]})
        drawn += [
            (image, number) for image in _order(audit, number, ids, cell, expert)[:sample_size].tolist()
        ]
    if not drawn:
        raise InputError(
            "The run saw an expert's label on every image with votes, so there is nothing left to audit. "
            "To measure the labels themselves, make a release and audit that."
        )
    with transaction.atomic():
        audit.save()
        Sample.objects.bulk_create(
            Sample(audit=audit, image_id=image, cell=number)
            for image, number in np.random.default_rng(audit.seed).permutation(drawn).tolist()
        )
    return audit


def keep_whole(audit: Audit, number: int) -> None:
    """Make a cell's sample the first images of its random order that can be seen. The caller holds the lock."""
    drawn = audit.samples.filter(cell=number)
    seen = list(drawn.exclude(finding=Finding.UNSEEN).order_by("pk").values_list("pk", flat=True))
    spare = drawn.filter(pk__in=seen[audit.sample_size :])
    spare.filter(finding="").delete()
    drawn.update(spare=False)
    spare.update(spare=True)
    if len(seen) < audit.sample_size:
        order = _order(audit, number, *_images(audit))
        unused = order[~np.isin(order, list(drawn.values_list("image", flat=True)))]
        Sample.objects.bulk_create(
            Sample(audit=audit, image_id=image, cell=number)
            for image in unused[: audit.sample_size - len(seen)].tolist()
        )


def _place_of(choice: str, names: list[str]) -> int:
    if len(names) < 2:
        raise InputError("Every vote is the same, so no method can differ from majority vote.")
    if choice:
        if fold(choice) not in map(fold, names):
            raise InputError(f"{choice!r} is not a choice of this run. Use one of: {', '.join(names)}.")
        return list(map(fold, names)).index(fold(choice))
    if (usual := usual_choice(names)) is None:
        raise InputError(f"Name the choice to audit against the rest: {', '.join(names)}.")
    return usual


def _images(audit: Audit) -> tuple[Ints, Ints, Ints]:
    """Each image's id, its cell, and the expert label that the run saw. One with no vote is in no cell."""
    images, found = audit.run.seen.arrays.read("images"), audit.run.results.read("images")
    cell = 2 * (images["majority"] == audit.choice) + (found["label"] == audit.choice)
    return images["id"], np.where(images["majority"] < 0, -1, cell), found["expert"]


def _order(audit: Audit, number: int, ids: Ints, cell: Ints, expert: Ints) -> Ints:
    pool = ids[(cell == number) & (expert == UNLABELLED)]
    return np.random.default_rng([audit.seed, number + 1]).permutation(pool)
