"""One worker in one run: their record, their curve, their errors, and where they differ from the final labels."""

from functools import cached_property
from typing import Any

import numpy as np
from django.http import Http404

from aggregation.quality import window_of
from aggregation.votes import Ints
from crowdweb.experts import verdicts
from crowdweb.review.workers import roster
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset, Worker
from crowdweb.synsets.models.arrays import Table, table
from crowdweb.votes import ledger
from crowdweb.votes.models import Exclusion

_CONFUSIONS = 12


def member(synset: Synset, pk: int) -> tuple[Worker, Exclusion | None]:
    """A worker whose votes count in the synset or are excluded from it."""
    if worker := Worker.objects.filter(project=synset.project_id, pk=pk).first():
        exclusion = synset.exclusions.filter(worker=worker).select_related("created_by").first()
        if exclusion or synset.current.worker_rows([pk])[0] >= 0:
            return worker, exclusion
    raise Http404("There is no such worker in this synset.")


def of_worker(
    synset: Synset, worker: Worker, exclusion: Exclusion | None, pk: int | None
) -> "WorkerDetail | None":
    """In the run with this id. By default in the final run or, once excluded, in the last that had them."""
    run = roster.run_of(synset, pk)
    row = run.seen.worker_rows([worker.pk])[0] if run else -1
    if run and row < 0 and exclusion and pk is None:
        earlier = synset.runs.done().filter(job__started__lt=exclusion.created, method=run.method)
        run = earlier.with_arrays().order_by("-pk").first()
        row = run.seen.worker_rows([worker.pk])[0] if run else -1
    return WorkerDetail(synset, run, worker, int(row)) if run and row >= 0 else None


class WorkerDetail:
    def __init__(self, synset: Synset, run: Run, worker: Worker, row: int) -> None:
        self.synset, self.run, self.worker, self.row = synset, run, worker, row
        self.choices = run.seen.choice_names
        self.profile = roster.plain(run.results.take("profiles", [row])[0])
        self.window = int(window_of(self.profile["timed"]))

    @cached_property
    def record(self) -> dict[str, Any]:
        crowd = roster.Roster(self.run)
        rates = self.run.results.take("profile_rates", [crowd.choice * crowd.size + self.row])
        return roster.record(self.profile, self.run) | roster.plain(rates[0]) | {"choice": crowd.choice_name}

    @cached_property
    def curve(self) -> list[dict[str, Any]]:
        return [roster.plain(point) for point in self._part("curve")]

    @cached_property
    def errors(self) -> list[dict[str, Any]]:
        """For each label that they met: on how many images, how often they agreed, and what they said instead."""
        found: dict[int, dict[str, Any]] = {}
        for label, choice, votes in sorted(self._part("answers").tolist(), key=lambda a: (a[0], -a[2])):
            unmet = {"label": self.choices[label], "images": 0, "agreed": 0, "instead": []}
            row = found.setdefault(label, unmet)
            row["images"] += votes
            if choice == label:
                row["agreed"] = votes
            else:
                row["instead"].append({"vote": self.choices[choice], "images": votes})
        return list(found.values())

    @cached_property
    def confusions(self) -> list[dict[str, Any]]:
        """The commonest pairs of a label and what they said instead."""
        pairs = [
            other | {"label": row["label"], "of": row["images"]}
            for row in self.errors
            for other in row["instead"]
        ]
        return sorted(pairs, key=lambda pair: -pair["images"])[:_CONFUSIONS]

    def only(self, label: str, vote: str) -> None:
        """Narrow `differences` to the images with this label where they said that instead."""
        found, names = self.differences, np.array(self.choices, dtype=object)
        given = self.run.results.take("labels", found["image"])
        labels = np.where(found["expert"] < 0, given, found["expert"])
        self.differences = found[(names[labels] == label) & (names[found["choice"]] == vote)]

    @cached_property
    def differences(self) -> Table:
        """image (row), choice, expert (the choice that an expert gave, or -1). An expert's word comes first.

        The run stored where they differ from its labels. Experts may have overruled those since.
        """
        stored, judged = self._part("differences"), self._judged()
        stored = stored[~np.isin(stored["image"], judged["image"])]
        rest = table(
            image=stored["image"], choice=stored["choice"], expert=np.full(len(stored), -1, np.int32)
        )
        return np.concatenate([judged[judged["choice"] != judged["expert"]], rest])

    def differing(self, start: int, stop: int) -> list[dict[str, Any]]:
        shown = self.differences[start:stop]
        ids = self.run.seen.image_ids(shown["image"]).tolist()
        labels = self.run.results.take("labels", shown["image"]).tolist()
        images = self.synset.images_by_id(ids)
        return [
            {
                "image": images[pk],
                "vote": self.choices[choice],
                "label": self.choices[label if expert < 0 else expert],
                "source": "run" if expert < 0 else "expert",
            }
            for pk, label, (_, choice, expert) in zip(ids, labels, shown.tolist(), strict=True)
            if pk in images
        ]

    def _part(self, name: str) -> Table:
        start, stop = self.profile[f"{name}_start"], self.profile[f"{name}_stop"]
        return self.run.results.read(f"profile_{name}", start, stop)

    def _judged(self) -> Table:
        """Their votes on the images that have an expert's label now, in the shape of `differences`."""
        seen, said = self.run.seen, self.synset.verdicts
        voted = ledger.visible(self.synset.owner).filter(worker=self.worker, image__in=said.values("image"))
        rows, expert = verdicts.choices_on(seen, said.filter(image__in=voted.values("image")))
        images = seen.arrays.take("images", rows)
        sizes = images["counts"].sum(axis=1)
        votes = seen.arrays.take("votes", _spans(images["first_vote"], sizes))
        own = votes["worker"] == self.row
        judged = table(
            image=votes["image"][own],
            choice=votes["choice"][own].astype(np.int32),
            expert=np.repeat(expert, sizes)[own],
        )
        return judged[np.argsort(judged["image"])]


def _spans(starts: Ints, sizes: Ints) -> Ints:
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
