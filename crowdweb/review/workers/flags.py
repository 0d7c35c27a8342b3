"""Flags in words, each with its evidence. `aggregation.workers` decides who gets them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from crowdweb.core.templatetags.pages import percent

Row = Mapping[str, Any]

TITLES = {
    "one_answer": "Always gives one answer",
    "other_definition": "Holds another definition",
    "got_worse": "Got worse",
    "too_fast": "Too fast",
}


def describe(row: Row, choices: Sequence[str]) -> list[dict[str, str]]:
    """The flags of one row of a run's `profiles`."""
    titles = TITLES | {"one_answer": f"Always says {choices[row['usual_choice']]}"}
    return [
        {"flag": flag, "title": titles[flag], "evidence": evidence(row, choices)}
        for flag, evidence in _EVIDENCE.items()
        if row[flag]
    ]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds >= 120:
        return f"{seconds / 60:,.0f} min"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def _one_answer(row: Row, choices: Sequence[str]) -> str:
    return (
        f"Said “{choices[row['usual_choice']]}” on {row['usual_votes']:,} of {row['votes']:,} images, even on "
        f"{row['other_images_missed']:,} of the {row['other_images']:,} that are labelled otherwise."
    )


def _other_definition(row: Row, choices: Sequence[str]) -> str:
    against = row["contested"] - row["contested_agreed"]
    if not against:
        return (
            "The method found them among the workers who treat one kind of image differently from the rest."
        )
    clear = row["clear"] - row["clear_agreed"]
    contrast = f", and on {clear:,} of the {row['clear']:,} clear ones" if row["clear"] else ""
    return (
        f"Voted against “{choices[row['contested_label']]}” on {against:,} of {row['contested']:,} contested "
        f"images with that label{contrast}."
    )


def _got_worse(row: Row, choices: Sequence[str]) -> str:
    before, after = row["turn"], row["timed"] - row["turn"]
    return (
        f"Agreed with {percent(row['agreed_before'] / before)} of the labels over their first {before:,} votes, "
        f"and with {percent(row['agreed_after'] / after)} over the {after:,} since."
    )


def _too_fast(row: Row, choices: Sequence[str]) -> str:
    return (
        f"Usually took {duration(row['pace'])} for a vote, where the typical worker took "
        f"{duration(row['typical_pace'])}."
    )


_EVIDENCE: dict[str, Callable[[Row, Sequence[str]], str]] = {
    "one_answer": _one_answer,
    "other_definition": _other_definition,
    "got_worse": _got_worse,
    "too_fast": _too_fast,
}
