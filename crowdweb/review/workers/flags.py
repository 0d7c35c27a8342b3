"""Flags in words, each with its evidence. `aggregation.quality.workers` decides who gets them."""

from collections.abc import Mapping
from typing import Any

from crowdweb.core.templatetags.pages import percent
from crowdweb.runs.models import Run

Row = Mapping[str, Any]
_NAMED_ECHOES = 12


def describe(row: Row, run: Run) -> list[dict[str, str]]:
    """The flags of one row of a run's `profiles`."""
    choices = run.seen.choice_names
    titles = TITLES | {"one_answer": f"Always says {choices[row['usual_choice']]}"}
    return [
        {"flag": flag, "title": titles[flag], "evidence": evidence(row, run)}
        for flag, (_, evidence) in _FLAGS.items()
        if row.get(flag)
    ]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds >= 120:
        return f"{seconds / 60:,.0f} min"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def _one_answer(row: Row, run: Run) -> str:
    choices = run.seen.choice_names
    return (
        f"Said “{choices[row['usual_choice']]}” on {row['usual_votes']:,} of {row['votes']:,} images, even on "
        f"{row['other_images_missed']:,} of the {row['other_images']:,} that are labelled otherwise."
    )


def _other_definition(row: Row, run: Run) -> str:
    against = row["contested"] - row["contested_agreed"]
    if not against:
        return (
            "The method found them among the workers who treat one kind of image differently from the rest."
        )
    choices, clear = run.seen.choice_names, row["clear"] - row["clear_agreed"]
    contrast = f", and on {clear:,} of the {row['clear']:,} clear ones" if row["clear"] else ""
    return (
        f"Voted against “{choices[row['contested_label']]}” on {against:,} of {row['contested']:,} contested "
        f"images with that label{contrast}."
    )


def _got_worse(row: Row, run: Run) -> str:
    before, after = row["turn"], row["timed"] - row["turn"]
    return (
        f"Agreed with {percent(row['agreed_before'] / before)} of the labels over their first {before:,} votes, "
        f"and with {percent(row['agreed_after'] / after)} over the {after:,} since."
    )


def _too_fast(row: Row, run: Run) -> str:
    return (
        f"Usually took {duration(row['pace'])} for a vote, where the typical worker took "
        f"{duration(row['typical_pace'])}."
    )


def _against_chance(row: Row, run: Run) -> str:
    others = "the expert, or else with the other workers," if row["expert_votes"] else "the other workers"
    return (
        f"Agreed with {others} on {row['compared_agreed']:,} of {row['compared']:,} images "
        f"({percent(row['compared_agreed'] / row['compared'])}). Chance would give {percent(row['chance'])}."
    )


def _echoes(row: Row, run: Run) -> str:
    start, size = row["echoes_start"], row["echoes_stop"] - row["echoes_start"]
    named = run.results.read("profile_echoes", start, start + min(size, _NAMED_ECHOES))["worker"]
    more = f" and {size - len(named):,} more" if size > len(named) else ""
    return (
        f"One of {size:,} workers who agree with each other far more than their accuracy explains: "
        f"{', '.join(run.seen.arrays.take('worker_keys', named))}{more}."
    )


#: Each flag's title, and what words its evidence.
_FLAGS = {
    "one_answer": ("Always gives one answer", _one_answer),
    "other_definition": ("Holds another definition", _other_definition),
    "got_worse": ("Got worse", _got_worse),
    "too_fast": ("Too fast", _too_fast),
    "guesses": ("Guesses", _against_chance),
    "worse_than_chance": ("Worse than a coin", _against_chance),
    "echoes": ("Echoes", _echoes),
}
TITLES = {flag: title for flag, (title, _) in _FLAGS.items()}
