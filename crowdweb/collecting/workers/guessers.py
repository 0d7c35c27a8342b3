"""Telling who is guessing: by the model's flags, and from checks by Wald's sequential test.

A worker's *suspicion* is the log of how much likelier their checks are from somebody who guesses than from
somebody who tries. Checks are often the contentious key images, so trying need not mean being right often.
"""

import math

import numpy as np

from crowdweb.collecting.models import Collection
from crowdweb.collecting.workers.models import Stop
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk

#: Somebody who tries gets at least this far from chance toward always being right: 80% with two choices.
SKILL = 0.6
#: Such a worker reaches this at most once in a hundred.
CLEARLY_GUESSING = math.log(100)
_TRUSTED = -2.0
#: How many compared votes are many, and what share of the way from chance, or of a good weight, is little.
_MANY, _LITTLE = 80, 0.25
_GUESSING_FLAGS = ("guesses", "worse_than_chance", "one_answer")


def evidence(passed: bool, choices: int) -> float:
    """What one check adds to the suspicion."""
    chance = 1 / max(choices, 2)
    return math.log(chance / (chance + SKILL * (1 - chance))) if passed else -math.log(1 - SKILL)


def check_rate(suspicion: float) -> float:
    """The share of a worker's tasks that are checks: many while in doubt, and few once trusted."""
    if suspicion > 0:
        return 1 / 2
    return 1 / 5 if suspicion > _TRUSTED else 1 / 20


def stop_flagged(collection: Collection, run: Run | None) -> None:
    """Stop the strangers whom a run finds guessing, and all but the first of each group of echoes."""
    if run is None or collection.members_only or "profile_echoes" not in run.results.layout:
        return
    profiles, workers = run.results.read("profiles"), run.seen.arrays.read("workers")["id"]
    guessing = np.any([profiles[flag] for flag in _GUESSING_FLAGS], axis=0)
    if len(profiles):
        # The flag misses one who was lucky early on. Their many votes still weigh next to nothing.
        agreed = profiles["compared_agreed"] / profiles["compared"].clip(min=1)
        near_chance = agreed - profiles["chance"] < _LITTLE * (1 - profiles["chance"])
        light = profiles["weight"] < _LITTLE * np.quantile(profiles["weight"], 0.75)
        guessing |= (profiles["compared"] >= _MANY) & near_chance & light & ~profiles["other_definition"]
    reasons = dict.fromkeys(workers[guessing].tolist(), Stop.GUESSING)
    for start, stop in {*profiles[["echoes_start", "echoes_stop"]][profiles["echoes"]].tolist()}:
        group = np.sort(workers[run.results.read("profile_echoes", start, stop)["worker"]])
        reasons = dict.fromkeys(group[1:].tolist(), Stop.ECHO) | reasons
    judged = collection.participants.filter(
        stopped="", trusted=False, superseded=False, worker__is_model=False
    )
    for pk, worker in judged.filter(worker__in=bulk.among(reasons)).values_list("pk", "worker"):
        judged.filter(pk=pk).update(stopped=reasons[worker])
