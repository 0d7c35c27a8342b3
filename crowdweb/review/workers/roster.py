"""A run's workers, sorted and filtered. It reads a row per worker, and never their votes."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from django.http import Http404

from aggregation import InputError
from aggregation.choices import fold, is_pair
from aggregation.votes import Bools, Floats, Ints
from crowdweb.review.workers import flags
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset, Worker
from crowdweb.synsets.models.arrays import Table
from crowdweb.votes.models import Exclusion

SORTS = ("worker", "weight", "votes", "agreement", "expert_agreement", "sensitivity", "specificity", "pace")
ORDERS = (*SORTS, *(f"-{name}" for name in SORTS))
FILTERS = ("any", *flags.TITLES)
#: Those who most need a look come first.
DEFAULT_ORDER = "weight"


def run_of(synset: Synset, pk: int | None) -> Run | None:
    """The run with this id. By default the final one, or until there is one, the latest."""
    runs = synset.runs.done().with_arrays()
    if pk is None:
        return final_run(synset) or runs.order_by("-pk").first()
    if run := runs.filter(pk=pk).first():
        return run
    raise Http404("This synset has no such finished run.")


def plain(row: Any) -> dict[str, Any]:
    """A row of a table as Python values, with None for what is unknown."""
    return {name: _number(value) for name, value in zip(row.dtype.names, row.item(), strict=True)}


def record(row: dict[str, Any], run: Run) -> dict[str, Any]:
    """What is public of a `plain` row of a run's `profiles`."""
    judged = row["expert_votes"]
    return {
        "votes": row["votes"],
        "weight": row["weight"],
        "agreement": round(row["agreed"] / row["votes"], 6),
        "expert_votes": judged,
        "expert_agreed": row["expert_agreed"],
        "expert_agreement": round(row["expert_agreed"] / judged, 6) if judged else None,
        "pace": row["pace"],
        "flags": flags.describe(row, run),
    }


class Roster:
    """Sensitivity and specificity are those for `choice` against the rest: by default a yes, else the first."""

    def __init__(self, run: Run, choice: str = "") -> None:
        self.run, self.size, self.choices = run, run.seen.worker_count, run.seen.choice_names
        folded = list(map(fold, self.choices))
        if choice and fold(choice) not in folded:
            raise InputError(
                f"{choice!r} is not a choice of this run. Use one of: {', '.join(self.choices)}."
            )
        second = len(folded) == 2 and not is_pair(*folded[::-1])
        self.choice = folded.index(fold(choice)) if choice else int(second)
        self.choice_name = self.choices[self.choice]

    @cached_property
    def profiles(self) -> Table:
        return self.run.results.read("profiles")

    @cached_property
    def rates(self) -> Table:
        return self.run.results.read("profile_rates", self.choice * self.size, (self.choice + 1) * self.size)

    @cached_property
    def model_ids(self) -> set[int]:
        models = Worker.objects.filter(project__synsets=self.run.synset_id, is_model=True)
        return set(models.values_list("pk", flat=True))

    @cached_property
    def excluded_ids(self) -> set[int]:
        return set(Exclusion.objects.filter(synset=self.run.synset_id).values_list("worker", flat=True))

    @property
    def rates_learned(self) -> bool:
        """Whether sensitivity and specificity are the method's own, and not counts against its labels."""
        return any(column[0] == "sensitivity" for column in self.run.results.layout["workers"]["dtype"])

    def flagged(self, flag: str = "any") -> Bools:
        """Nobody has a flag that is newer than the run."""
        names = set(flags.TITLES if flag == "any" else [flag]).intersection(self.profiles.dtype.names or ())
        return np.any([np.zeros(self.size, dtype=bool), *(self.profiles[name] for name in names)], axis=0)

    def select(self, order: str = DEFAULT_ORDER, flag: str = "", search: str = "") -> Ints:
        """Workers' rows. Those with no value to sort by come last either way."""
        values = self._column(order.removeprefix("-"))
        rows = np.argsort(-values if order.startswith("-") else values, kind="stable")
        if flag:
            rows = rows[self.flagged(flag)[rows]]
        if wanted := search.strip().casefold():
            found = np.array([wanted in key.casefold() for key in self.run.seen.arrays.read("worker_keys")])
            rows = rows[found[rows]]
        return rows

    def identify(self, rows: Ints) -> list[tuple[int, str]]:
        """Workers' ids and keys."""
        ids = self.run.seen.arrays.take("workers", rows)["id"].tolist()
        return list(zip(ids, self.run.seen.arrays.take("worker_keys", rows), strict=True))

    def records(self, rows: Ints) -> list[dict[str, Any]]:
        return [
            {"id": pk, "worker": key, "excluded": pk in self.excluded_ids, "model": pk in self.model_ids}
            | record(plain(self.profiles[row]), self.run)
            | plain(self.rates[row])
            for row, (pk, key) in zip(rows, self.identify(rows), strict=True)
        ]

    def _column(self, name: str) -> Floats:
        rows = self.profiles
        match name:
            case "worker":
                return np.arange(self.size, dtype=float)
            case "agreement":
                return rows["agreed"] / rows["votes"]
            case "expert_agreement":
                return rows["expert_agreed"] / np.where(rows["expert_votes"], rows["expert_votes"], np.nan)
            case "sensitivity" | "specificity":
                return self.rates[name]
        return rows[name]


def _number(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6) if math.isfinite(value) else None
    return value
