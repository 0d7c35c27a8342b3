"""Telling from checks who is guessing: Wald's sequential test.

A worker's *suspicion* is the log of how much likelier their checks are from somebody who guesses than from
somebody who tries. Checks are often the contentious key images, so trying need not mean being right often.
"""

import math

#: Somebody who tries gets at least this far from chance toward always being right: 80% with two choices.
SKILL = 0.6
#: Such a worker reaches this at most once in a hundred.
CLEARLY_GUESSING = math.log(100)
_TRUSTED = -2.0


def evidence(passed: bool, choices: int) -> float:
    """What one check adds to the suspicion."""
    chance = 1 / max(choices, 2)
    return math.log(chance / (chance + SKILL * (1 - chance))) if passed else -math.log(1 - SKILL)


def check_rate(suspicion: float) -> float:
    """The share of a worker's tasks that are checks: many while in doubt, and few once trusted."""
    if suspicion > 0:
        return 1 / 2
    return 1 / 5 if suspicion > _TRUSTED else 1 / 20
