"""A worker's record in the project's other synsets, in a fixed number of queries however many there are."""

from typing import Any

from django.db.models import Q

from crowdweb.collecting.models import Collection, CollectionSynset
from crowdweb.imports.models import State
from crowdweb.review.workers import roster
from crowdweb.runs.models import Run, of_final_run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Arrays, Block, Synset, Worker


class OtherSynsets:
    """The synsets whose final run saw the worker, or that exclude them; by id.

    Unrelated files may give two people one id, so their synsets are among these only with `namesakes`.
    """

    def __init__(self, here: Synset, worker: Worker, namesakes: bool = False) -> None:
        others = Synset.objects.visible().filter(project=here.project_id, has_tags=False).exclude(pk=here.pk)
        joined = Collection.objects.filter(participants__worker=worker)
        joined = joined if joined.filter(parts__synset=here).exists() else joined.none()
        related = (
            Q(image_set=here.image_set_id)
            | Q(pk__in=Synset.objects.filter(imports__in=here.imports.filter(state=State.DONE)).values("pk"))
            | Q(pk__in=CollectionSynset.objects.filter(collection__in=joined).values("synset"))
        )
        #: Whether there are unrelated synsets to ask for.
        self.has_unrelated = not namesakes and others.exclude(related).exists()
        others = others if namesakes else others.filter(related)
        runs = Run.objects.filter(pk__in=others.annotate(final=of_final_run("pk")).values("final"))
        found = list(runs.values_list("synset", "pk", "snapshot__arrays"))
        rows = _rows(worker, [arrays for *_, arrays in found])
        #: Synset id → its run's id, and the worker's row there.
        self.places = {synset: (run, rows[arrays]) for synset, run, arrays in found if arrays in rows}
        self.excluded = set(others.filter(exclusions__worker=worker).values_list("pk", flat=True))
        self.ids = sorted(self.places.keys() | self.excluded)

    def __len__(self) -> int:
        return len(self.ids)

    def records(self, start: int, stop: int) -> list[dict[str, Any]]:
        ids = self.ids[start:stop]
        names = dict(Synset.objects.filter(pk__in=bulk.among(ids)).values_list("pk", "name"))
        records = self._read(dict(self.places[pk] for pk in ids if pk in self.places))
        return [
            {"synset": pk, "name": names[pk], "excluded": pk in self.excluded, "record": records.get(pk)}
            for pk in ids
        ]

    def _read(self, rows: dict[int, int]) -> dict[int, dict[str, Any]]:
        """From run id → row to synset id → record."""
        runs = Run.objects.filter(pk__in=bulk.among(rows)).select_related("arrays", "snapshot")
        places = {run: divmod(rows[run.pk], run.results.layout["profiles"]["block"]) for run in runs}
        blocks = Block.objects.filter(
            arrays__in=bulk.among(run.results.pk for run in places),
            name="profiles",
            number__in=bulk.among({number for number, _ in places.values()}),
        )
        data = {(block.arrays_id, block.number): block.data for block in blocks}
        records = {}
        for run, (number, offset) in places.items():
            row = run.results.decode("profiles", [data[run.results.pk, number]])[offset]
            records[run.synset_id] = roster.record(roster.plain(row), run)
        return records


def _rows(worker: Worker, snapshots: list[Any]) -> dict[int, int]:
    """The worker's row in each of these snapshots' arrays that has them."""
    stored = Arrays.objects.in_bulk(snapshots)
    Arrays.prefetch(stored.values(), ["worker_index"])
    rows = {pk: int(arrays.find("worker_index", [worker.pk])[0]) for pk, arrays in stored.items()}
    return {pk: row for pk, row in rows.items() if row >= 0}
