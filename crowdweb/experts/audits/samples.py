"""Drawing an audit's sample, and keeping it at its size when images can't be seen."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from django.db import transaction

from aggregation import InputError
from aggregation.choices import fold, place_of_yes
from aggregation.quality import APART, CELLS, cells_of, draw_sample
from aggregation.votes import UNLABELLED, Bools, Floats, Ints
from crowdweb.accounts.models import User
from crowdweb.experts.audits import questions
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.models import Mark, SampledImage
from crowdweb.releases import frozen
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.label_sets import parts_in_turn
from crowdweb.releases.models import Release
from crowdweb.runs.label_sets import SOURCES
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays
from crowdweb.synsets.models.arrays import Table, table

DEFAULT_SIZE, MAX_SIZE = 200, 5000
#: Stand-ins are set aside for this many times the sample, which is enough if one picture in 50 can be seen.
_RESERVE = 50


def start(
    audited: Run | Release,
    sample_size: int = DEFAULT_SIZE,
    choice: str = "",
    *,
    each_cell: bool = False,
    user: User | None,
) -> Audit:
    """A run is audited on the labels that it gave, and a release on all of its own, the expert's included."""
    audit = Audit(sample_size=sample_size, created_by=user)
    if isinstance(audited, Run):
        audit.project_id, audit.synset, audit.run = audited.synset.project_id, audited.synset, audited
        labels = _of_run(audit, audited, choice)
        pool = labels[~labels["known"]]
        # Its report always has the comparison, which takes an image from every cell.
        sample_size = sample_size if each_cell else max(sample_size, len(np.unique(pool["cell"])))
    else:
        audit.project_id, audit.release = audited.project_id, audited
        pool = labels = _of_release(audit, audited)
    if not len(pool):
        raise InputError(
            "The run saw an expert's label on every image that it labelled, so there is nothing left to audit. "
            "To measure the labels themselves, make a release and audit that."
        )
    rng, cell = np.random.default_rng(), np.where(pool["known"], APART, pool["cell"])
    strata = draw_sample(pool["doubt"], cell, sample_size, rng, each=each_cell)
    audit.strata = [{"size": len(s.order), "planned": s.planned, "cell": s.cell} for s in strata]
    audit.cells = [] if strata[0].cell is None else _count_cells(labels)
    audit.doubt = float(pool["doubt"].sum())
    kept = [pool[s.order[: s.planned * _RESERVE]] for s in strata]
    orders = [table(part=rows["part"], row=rows["row"]) for rows in kept]
    first = _describe(audit, {number: orders[number][: s.planned] for number, s in enumerate(strata)})
    with transaction.atomic():
        audit.arrays = Arrays.store(audit.project_id, {str(n): order for n, order in enumerate(orders)})
        audit.save()
        SampledImage.objects.bulk_create([first[i] for i in rng.permutation(len(first))], batch_size=500)
    return audit


@transaction.atomic
def delete(audit: Audit) -> None:
    audit.delete()
    audit.arrays.delete()


def keep_whole(audit: Audit, stratum: int) -> None:
    """Make a stratum's sample the first labels of its order that can be seen. The caller holds the lock."""
    drawn, planned = audit.sample.filter(stratum=stratum), audit.strata[stratum]["planned"]
    seen = list(drawn.exclude(finding=Mark.UNSEEN).order_by("pk").values_list("pk", flat=True))
    spare = drawn.filter(pk__in=bulk.among(seen[planned:]))
    spare.filter(finding="").delete()
    drawn.filter(spare=True).update(spare=False)
    spare.update(spare=True)
    if len(seen) < planned:
        used = {(part or 0, row) for part, row in drawn.values_list("part", "row")}
        order = audit.arrays.read(str(stratum), 0, len(used) + planned - len(seen))
        unused = order[[place not in used for place in order.tolist()]]
        stand_ins = _describe(audit, {stratum: unused[: planned - len(seen)]})
        SampledImage.objects.bulk_create(stand_ins, batch_size=500)


def _of_run(audit: Audit, run: Run, choice: str) -> Table:
    if run.arrays_id is None:
        raise InputError("Only a finished run can be audited.")
    found, majority = run.results.read("images"), run.seen.arrays.read("images")["majority"]
    known = found["expert"] != UNLABELLED
    if run.synset.has_tags:
        bits = run.results.read("ticked")
        # Equal sets of tags get equal numbers.
        _, sets = np.unique(np.concatenate([bits["majority"], bits["label"]]), axis=0, return_inverse=True)
        lacking = np.stack([majority, run.results.read("labels")]) < 0
        majority, label = np.where(lacking, UNLABELLED, sets.reshape(2, -1))
        labels = _labels(0, majority, label, found["probabilities"][:, 0], known, None)
    else:
        audit.choice = _positive(audit, choice)
        label = np.where(known, found["expert"], found["label"])
        sure = found["probabilities"][np.arange(len(found)), found["label"]]
        labels = _labels(0, majority, label, sure, known, audit.choice)
        if audit.choice is not None:  # A known image is counted where the run put it.
            labels["cell"] = cells_of(majority, found["label"], audit.choice)
    return labels[label != UNLABELLED]


def _positive(audit: Audit, choice: str) -> int | None:
    """The place of the run's choice that counts as yes."""
    names, former = list(questions.about(audit).names.values()), audit.audited_run.seen.choice_names
    if len(names) < 2:
        raise InputError("Every vote is the same, so no method can differ from majority vote.")
    places = {fold(name): i for known in (former, names) for i, name in enumerate(known)}
    if choice and fold(choice) not in places:
        raise InputError(f"{choice!r} is not a choice of this run. Use one of: {', '.join(names)}.")
    return places[fold(choice)] if choice else place_of_yes(names)


def _of_release(audit: Audit, release: Release) -> Table:
    """Its synsets make one table of yes against no if all have a yes. Otherwise each label is its image's yes."""
    choices = release.parts.values_list("choices", flat=True)
    audit.choice = 1 if all(place_of_yes(c) is not None for c in choices) else None
    pieces = []
    for part in parts_in_turn(release.parts.all(), ["labels"]):
        rows = part.arrays.read("labels")
        known, sure = rows["source"] == SOURCES.index("expert"), frozen.label_probability(rows)
        positive = None if audit.choice is None else place_of_yes(part.choices)
        pieces.append(_labels(part.pk, rows["majority"], rows["label"], sure, known, positive))
    return np.concatenate(pieces)


def _labels(
    part: int, majority: Ints, label: Ints, sure: Floats, known: Bools, positive: int | None
) -> Table:
    return table(
        part=np.full(len(label), part),
        row=np.arange(len(label), dtype=np.int32),
        cell=cells_of(majority, label, positive),
        # An expert's label has no probability. It is sampled like the surest of the others.
        doubt=np.nan_to_num(1 - sure).clip(0, 1).astype(np.float32),
        known=known,
        accepted=label == (label if positive is None else positive),
    )


def _count_cells(labels: Table) -> list[dict[str, object]]:
    cells: list[dict[str, object]] = []
    for number in range(len(CELLS)):
        inside = labels["cell"] == number
        accepted = labels["accepted"][inside & labels["known"]]
        cells.append({"images": int(inside.sum()), "known": [int(accepted.sum()), 0, int((~accepted).sum())]})
    return cells


def _describe(audit: Audit, places: Mapping[int, Table]) -> list[SampledImage]:
    """Unsaved rows for some (part, row) of each stratum, with all that judging and the report need."""
    by_part = defaultdict(list)
    for stratum, found in places.items():
        for part_id, row in found.tolist():
            one = SampledImage(audit=audit, stratum=stratum, part_id=part_id or None, row=row)
            by_part[part_id].append(one)
    if audit.release is None:
        question, rows = questions.about(audit), [one.row for one in by_part[0]]
        images = audit.audited_run.seen.arrays.take("images", rows)
        for one, image, label, majority in zip(by_part[0], images, *question.labels_at(rows), strict=True):
            one.image_id, one.label = int(image["id"]), label
            one.majority = majority if image["majority"] >= 0 else ""
            one.positive = "" if audit.choice is None else list(question.names)[audit.choice]
        return by_part[0]
    parts = audit.release.parts.filter(pk__in=bulk.among(by_part))
    for part in parts_in_turn(parts, ["labels", "image_keys", "locations"]):
        rows = [one.row for one in by_part[part.pk]]
        described = zip(part.arrays.take("labels", rows), FrozenLabels(part).images_at(rows), strict=True)
        for one, (found, shown) in zip(by_part[part.pk], described, strict=True):
            one.label, one.majority = str(found["label"]), str(found["majority"])
            one.positive = "" if audit.choice is None else str(place_of_yes(part.choices))
            one.key, one.location, one.picture_id = shown.key, shown.location, shown.picture_id
    return [one for drawn in by_part.values() for one in drawn]
