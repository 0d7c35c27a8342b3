"""Synsets' names and definitions from a table, whether it comes before their votes or after."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from aggregation import InputError, readers
from aggregation.choices import fold
from aggregation.readers import Definition
from crowdweb.core.jobs.models import Queue
from crowdweb.imports.files import Files
from crowdweb.imports.models import Import, Kind, State
from crowdweb.imports.report import ROWS
from crowdweb.synsets import bulk
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Arrays, Synset

Matches: TypeAlias = list[tuple[Synset, Definition]]


def read(files: Files) -> list[Definition]:
    rows = []
    for file in files.each(Kind.DEFINITIONS):
        if not (own := readers.read_definitions(file.path, file.upload.name)):
            raise InputError(f"{file.upload.name}: There are no names or definitions.")
        rows += own
    return rows


def look(files: Files) -> dict[str, Any]:
    """For the preview."""
    if not (rows := read(files)):
        return {}
    matches = _match(rows, files.source.project.synsets.visible())
    shown = [row for _, row in matches] or rows
    return {"definitions": {"read": len(rows), "synsets": len(matches)}, "rows": shown[:ROWS]}


def _match(rows: Sequence[Definition], synsets: Iterable[Synset]) -> Matches:
    """By WordNet id, else by name. A name that several rows share, as "crane" does, matches none."""
    by_id = {row.wnid: row for row in rows if row.wnid}
    by_name: dict[str, Definition | None] = {}
    for row in rows:
        by_name[fold(row.name)] = None if fold(row.name) in by_name else row
    matches = []
    for synset in synsets:
        namesake = by_name.get(fold(synset.key)) or by_name.get(fold(synset.name))
        if namesake and namesake.wnid and synset.wnid:
            namesake = None
        if found := by_id.get(synset.wnid) or by_id.get(synset.key) or namesake:
            matches.append((synset, found))
    return matches


def save(source: Import, rows: Sequence[Definition]) -> dict[str, int]:
    """Inside the import's last transaction. The rows are kept for synsets that come later. Gives their counts."""
    columns = {field: [getattr(row, field) for row in rows] for field in Definition._fields}
    source.definitions = Arrays.store(source.project_id, columns)
    apply(source, matches := _match(rows, source.project.synsets.visible()))
    return {"read": len(rows), "synsets": len(matches)}


def waiting_for(source: Import) -> list[tuple[Import, Matches]]:
    """What earlier tables say of the synsets that `source` brings."""
    tables = source.project.imports.filter(state=State.DONE, definitions__isnull=False).order_by("pk")
    synsets = list(source.synsets.filter(snapshot=None))
    found = []
    for other in tables if synsets else []:
        assert other.definitions
        columns = (other.definitions.read(field).tolist() for field in Definition._fields)
        new = [synset for synset in synsets if str(synset.pk) not in other.changes.get("described", {})]
        found.append((other, _match(list(map(Definition, *columns)), new)))
    return found


def apply(source: Import, matches: Matches) -> None:
    """Inside a transaction, describe the synsets, and note in `source` what they were before."""
    described = source.changes.setdefault("described", {})
    for synset, row in matches:
        values = {field: value for field, value in row._asdict().items() if value}
        if len(row.wnid) > 20:
            del values["wnid"]
        before = Synset.objects.values(*Definition._fields).get(pk=synset.pk)
        described[str(synset.pk)] = {field: [before[field], value] for field, value in values.items()}
        Synset.objects.filter(pk=synset.pk).update(**values)
        vars(synset).update(values)
    source.save(update_fields=["changes"])
    _run_again(source, (synset.pk for synset, _ in matches))


def take_back(source: Import) -> None:
    """Inside a transaction. What a later table or a person has written since stays."""
    if not source.changes.get("described"):
        return
    later = source.project.imports.filter(state=State.DONE, definitions__isnull=False, pk__gt=source.pk)
    heirs = list(later.order_by("pk"))
    for pk, fields in source.changes["described"].items():
        for field, (before, after) in fields.items():
            changes = (heir.changes.get("described", {}).get(pk, {}).get(field) for heir in heirs)
            if (following := next(filter(None, changes), None)) is None:
                Synset.objects.filter(pk=pk, **{field: after}).update(**{field: before})
            elif following[0] == after:
                following[0] = before
    Import.objects.bulk_update(heirs, ["changes"])
    _run_again(source, map(int, source.changes["described"]))


def _run_again(source: Import, synset_ids: Iterable[int]) -> None:
    """Runs read a yes/no synset's name or gloss, if its pictures have features."""
    described = Synset.objects.visible().filter(pk__in=bulk.among(synset_ids), coverage__isnull=False)
    for synset in described.order_by("pk"):
        words.reworded(synset, user=source.created_by, queue=Queue.BULK)
