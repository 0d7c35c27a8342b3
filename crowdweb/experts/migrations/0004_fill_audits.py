"""Copy the audits of runs and of releases, with their samples and marks, into the one form."""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from django.core.management.color import no_style
from django.db import migrations
from django.db.models import Max
from numpy.lib.format import descr_to_dtype

Rows = Callable[[str], Any]
_ORDER = np.dtype([("part", "<i8"), ("row", "<i4")])
_BLOCK_ROWS = 2048


def _fill(apps: Any, schema_editor: Any) -> None:
    def rows(name: str) -> Any:
        return apps.get_model(name)._base_manager

    audits, earlier = rows("experts.Audit"), rows("releases.ReleaseAudit")
    for pk in list(audits.values_list("pk", flat=True)):
        _of_run(rows, audits.get(pk=pk))
    # Past the ids of both kinds, so that no later audit's id is one by which these go.
    last = max(old.aggregate(last=Max("pk", default=0))["last"] for old in (audits, earlier))
    for pk, old in enumerate(earlier.order_by("pk"), last + 1):
        _of_release(rows, old, pk)
    if earlier.exists():
        for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), [audits.model]):
            schema_editor.execute(statement)


def _of_run(rows: Rows, audit: Any) -> None:
    """Each cell is one stratum, in the random order that its seed gave it."""
    run = audit.run
    images, found = _read(rows, run.snapshot.arrays), _read(rows, run.arrays)
    cells = 2 * (images["majority"] == audit.choice) + (found["label"] == audit.choice)
    cells[(images["majority"] < 0) | (found["expert"] >= 0)] = -1
    orders = [
        np.random.default_rng([audit.seed, cell + 1]).permutation(np.flatnonzero(cells == cell))
        for cell in range(4)
    ]
    sizes = [cell["images"] - sum(cell["known"]) for cell in audit.cells]
    audit.strata = [{"size": n, "planned": min(n, audit.sample_size), "cell": i} for i, n in enumerate(sizes)]
    audit.project_id, audit.doubt = audit.synset.project_id, run.doubt or 0
    audit.arrays = _store(rows, audit.project_id, orders)
    audit.save()

    values = [str(choice["id"]) for choice in run.snapshot.choices]
    merged = {str(pk): str(choice["id"]) for choice in run.snapshot.choices for pk in choice["merged"]}
    marks = defaultdict(list)
    for mark in rows("experts.Judgement").filter(sample__audit=audit):
        answer = values[audit.choice] if mark.finding == "positive" else merged.get(mark.answer, mark.answer)
        marks[mark.sample_id].append((mark, answer))
    row_of = {pk: row for row, pk in enumerate(images["id"].tolist())}
    for old in rows("experts.Sample").filter(audit=audit).order_by("pk"):
        row, said = row_of[old.image_id], {answer for _, answer in marks[old.pk]}
        said = said - {"unseen"} or said
        drawn = rows("experts.SampledImage").create(
            audit=audit,
            image_id=old.image_id,
            stratum=old.cell,
            row=row,
            spare=old.spare,
            label=values[found["label"][row]],
            majority=values[images["majority"][row]],
            positive=values[audit.choice],
            finding="ambiguous" if len(said) > 1 else next(iter(said), ""),
        )
        _mark(rows, drawn, marks[old.pk])


def _of_release(rows: Rows, old: Any, pk: int) -> None:
    audit = rows("experts.Audit").create(
        pk=pk,
        former_id=old.pk,
        project_id=old.release.project_id,
        strata=[stratum | {"cell": None} for stratum in old.strata],
        cells=[],
        seed=0,
        **_copy(old, "release_id sample_size arrays_id doubt created_by_id"),
    )
    rows("experts.Audit").filter(pk=pk).update(created=old.created)
    marks = defaultdict(list)
    for mark in rows("releases.ReleaseJudgement").filter(drawn__audit=old):
        marks[mark.drawn_id].append((mark, mark.answer))
    for one in rows("releases.Drawn").filter(audit=old).order_by("pk"):
        same = _copy(one, "part_id row stratum key location picture_id finding spare")
        _mark(
            rows,
            rows("experts.SampledImage").create(audit=audit, label=str(one.label), **same),
            marks[one.pk],
        )


def _copy(row: Any, fields: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in fields.split()}


def _mark(rows: Rows, drawn: Any, marks: Iterable[tuple[Any, str]]) -> None:
    """With no synset: the corrections that they made are in its history already."""
    for old, answer in marks:
        rows("experts.ExpertLabel").create(
            drawn=drawn,
            answer=answer,
            user_id=old.user_id,
            created=old.given,
            source="audit",
            mark="labelled" if answer.isdigit() else answer,
            action=uuid.uuid4(),
        )


def _read(rows: Rows, arrays: Any) -> Any:
    layout, blocks = arrays.layout["images"], rows("synsets.Block").filter(arrays=arrays, name="images")
    unpack = zlib.decompress if "packed" in layout else bytes
    data = b"".join(map(unpack, blocks.order_by("number").values_list("data", flat=True)))
    return np.frombuffer(data, dtype=descr_to_dtype(layout["dtype"]))


def _store(rows: Rows, project: int, orders: list[Any]) -> Any:
    layout = {
        str(n): {"rows": len(o), "block": _BLOCK_ROWS, "dtype": _ORDER.descr} for n, o in enumerate(orders)
    }
    arrays = rows("synsets.Arrays").create(project_id=project, layout=layout)
    for name, order in enumerate(orders):
        table = np.zeros(len(order), _ORDER)
        table["row"] = order
        for number, start in enumerate(range(0, len(table), _BLOCK_ROWS)):
            data = table[start : start + _BLOCK_ROWS].tobytes()
            rows("synsets.Block").create(arrays=arrays, name=str(name), number=number, data=data)
    return arrays


class Migration(migrations.Migration):
    dependencies = [("experts", "0003_one_audit"), ("runs", "0002_pairs_and_evidence")]

    operations = [migrations.RunPython(_fill)]
