"""Drawing the sample, and keeping it at its size when images can't be seen."""

import numpy as np
from django.db import transaction

from aggregation import error_rate
from crowdweb.accounts.models import User
from crowdweb.experts.models import Mark
from crowdweb.releases import frozen
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.models import Drawn, Release, ReleaseAudit
from crowdweb.releases.reading import parts_in_turn
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays
from crowdweb.synsets.models.arrays import Table, table

DEFAULT_SIZE, MAX_SIZE = 200, 5000
#: Stand-ins are set aside for this many times the sample, which is enough if one picture in 50 can be seen.
_RESERVE = 50


def start(release: Release, sample_size: int = DEFAULT_SIZE, *, user: User | None) -> ReleaseAudit:
    ids, doubts = [], []
    for part in parts_in_turn(release.parts.defer("card"), ["labels"]):
        ids.append(part.pk)
        # An expert's label has no probability. It is sampled like the surest of the others.
        doubts.append(np.nan_to_num(1 - frozen.label_probability(part.arrays.read("labels"))))
    starts, doubt = np.cumsum([0, *map(len, doubts)]), np.concatenate(doubts)
    rng = np.random.default_rng()
    strata = error_rate.draw(doubt, sample_size, rng)
    orders = []
    for order, planned in strata:
        kept = order[: planned * _RESERVE]
        place = np.searchsorted(starts, kept, side="right") - 1
        orders.append(table(part=np.array(ids)[place], row=kept - starts[place]))
    audit = ReleaseAudit(
        release=release,
        sample_size=sample_size,
        strata=[{"size": len(order), "planned": planned} for order, planned in strata],
        doubt=float(doubt.sum()),
        created_by=user,
    )
    first = _describe(audit, {number: orders[number][: s.planned] for number, s in enumerate(strata)})
    with transaction.atomic():
        audit.arrays = Arrays.store(release.project_id, {str(n): order for n, order in enumerate(orders)})
        audit.save()
        Drawn.objects.bulk_create([first[i] for i in rng.permutation(len(first))], batch_size=500)
    return audit


@transaction.atomic
def delete(audit: ReleaseAudit) -> None:
    audit.delete()
    audit.arrays.delete()


def keep_whole(audit: ReleaseAudit, stratum: int) -> None:
    """Make a stratum's sample the first labels of its order that can be seen. The caller holds the lock."""
    drawn, planned = audit.sample.filter(stratum=stratum), audit.strata[stratum]["planned"]
    seen = list(drawn.exclude(finding=Mark.UNSEEN).order_by("pk").values_list("pk", flat=True))
    spare = drawn.filter(pk__in=bulk.among(seen[planned:]))
    spare.filter(finding="").delete()
    drawn.filter(spare=True).update(spare=False)
    spare.update(spare=True)
    if len(seen) < planned:
        used = set(drawn.values_list("part", "row"))
        order = audit.arrays.read(str(stratum), 0, len(used) + planned - len(seen))
        unused = order[[place not in used for place in order.tolist()]]
        Drawn.objects.bulk_create(_describe(audit, {stratum: unused[: planned - len(seen)]}), batch_size=500)


def _describe(audit: ReleaseAudit, places: dict[int, Table]) -> list[Drawn]:
    """Unsaved rows for some (part, row) of each stratum, with all that judging needs of the release's arrays."""
    drawn = [
        Drawn(audit=audit, stratum=stratum, part_id=part, row=row)
        for stratum, found in places.items()
        for part, row in found.tolist()
    ]
    by_part: dict[int, list[Drawn]] = {}
    for one in drawn:
        by_part.setdefault(one.part_id, []).append(one)
    parts = audit.release.parts.filter(pk__in=bulk.among(by_part)).defer("card")
    for part in parts_in_turn(parts, ["labels", "image_keys", "locations"]):
        rows = [one.row for one in by_part[part.pk]]
        labels = part.arrays.take("labels", rows)["label"].tolist()
        images = FrozenLabels(part).images_at(rows)
        for one, label, image in zip(by_part[part.pk], labels, images, strict=True):
            one.label, one.key = label, image.key
            one.location, one.picture_id = image.location, image.picture_id
    return drawn
