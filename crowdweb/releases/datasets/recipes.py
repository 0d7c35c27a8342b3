"""What a training set is asked to be. The page, the route and the command all check it here."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from aggregation import InputError
from aggregation.choices import PAIRS, fold, place_of_yes
from crowdweb.imports import originals
from crowdweb.imports.models import State
from crowdweb.releases.datasets.models import Conflicts, Dataset, RareClasses
from crowdweb.releases.models import Part, Release
from crowdweb.releases.selection import SURE

LAYOUTS = ("folders", "original")
SPLITS = {"train": 0.8, "test": 0.2}
#: Hugging Face merges a folder of any other name into one of these, drops it, or loads its pictures twice.
SPLIT_NAMES = ("train", "validation", "test")
MAX_SEED = 2**53


def yes_of(choices: list[str]) -> int | None:
    """The place of a yes/no synset's yes: -1 if it only ever got a no. None for any other synset."""
    if len(choices) != 1:
        return place_of_yes(choices)
    return next((pair.index(fold(choices[0])) - 1 for pair in PAIRS if fold(choices[0]) in pair), None)


def imported_parts(release: Release) -> list[Part]:
    """Those whose synset came as a data set that is still here."""
    parts = release.parts.filter(synset__originals__upload__source__state=State.DONE)
    return list(release.parts.filter(pk__in=parts.values("pk")).defer("card").order_by("pk"))


def describe(
    release: Release, layout: str = "folders", synsets: Sequence[str] | None = None, **options: Any
) -> Dataset:
    """An unsaved training set. `options` are those of `_in_folders`."""
    if layout == "folders":
        return _in_folders(release, synsets, **options)
    defaults = {"conflicts": Conflicts.OMIT, "rare_classes": RareClasses.REFUSE}
    if stated := next((name for name, value in options.items() if value and value != defaults.get(name)), ""):
        raise InputError(f"The layout original keeps every picture in its split, so {stated} does not apply.")
    return _as_it_came(release, synsets)


def _as_it_came(release: Release, synsets: Sequence[str] | None) -> Dataset:
    parts = imported_parts(release)
    if synsets is not None:
        parts = [part for part in _named_parts(release, synsets) if part in parts]
    if len(parts) > 1:
        raise InputError(f"Name one of the data sets in synsets: {_names(parts)}.")
    if not parts:
        raise InputError(
            "The layout original needs a synset that was imported as a dataset, and not undone or deleted since."
        )
    part, original = parts[0], originals.of(parts[0].synset_id or 0)
    unused = {"splits": [], "seed": 0, "min_probability": 0, "conflicts": Conflicts.KEEP, "keep": []}
    return Dataset(release=release, original=original, parts=[part.pk], classes=part.choices, **unused)


def _in_folders(
    release: Release,
    synsets: Sequence[str] | None,
    splits: Mapping[str, float] | None = None,
    seed: int = 0,
    min_probability: float | None = None,
    conflicts: str = Conflicts.OMIT,
    keep: Collection[str] = (),
    rare_classes: str = RareClasses.REFUSE,
    group_by: str | None = None,
    split_by: str | None = None,
) -> Dataset:
    """With no `min_probability`, only the labels that no person gave have one.

    With no `splits` and no `split_by`, images that came in splits keep them, unless those part a group.
    """
    if split_by and splits is not None:
        raise InputError(
            "Give splits or split_by, not both: the one makes new splits, and the other keeps them."
        )
    if not 0 <= (min_probability or 0) <= 1:
        raise InputError("The least probability must be from 0 to 1.")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"The seed must be from 0 to {MAX_SEED}.")
    parts = _usual_parts(release) if synsets is None else _named_parts(release, synsets)
    names = Counter(part.name for part in parts)
    by_synset = [part.name if names[part.name] == 1 else f"{part.name} ({part.key})" for part in parts]
    return Dataset(
        release=release,
        splits=_splits(SPLITS if splits is None else splits),
        group_by=group_by or "",
        split_by=split_by if splits is None else split_by or "",
        seed=seed,
        min_probability=min_probability or 0,
        min_model_probability=SURE if min_probability is None else min_probability,
        conflicts=conflicts,
        rare_classes=rare_classes,
        whole_release=synsets is None,
        keep=sorted(set(keep)),
        parts=[part.pk for part in parts],
        has_tags=len(parts) > 1 and any(part.question for part in parts),
        classes=by_synset if len(parts) > 1 else parts[0].choices,
    )


def _splits(asked: Mapping[str, float]) -> list[tuple[str, float]]:
    for name, share in asked.items():
        if name not in SPLIT_NAMES:
            raise InputError(
                f"{name[:40]!r} can't name a split. Use train, validation or test: "
                "Hugging Face would mix up splits of other names."
            )
        if not 0 <= share <= 1:
            raise InputError(f"The share of the split {name} must be from 0 to 1.")
    total = sum(asked.values())
    if not math.isclose(total, 1, abs_tol=0.011):
        raise InputError(f"The splits' shares must add up to 1, not {total:g}.")
    return [(name, round(share / total, 6)) for name, share in asked.items() if share]


def _usual_parts(release: Release) -> list[Part]:
    """The yes/no ones, or else the only one."""
    parts = list(release.parts.defer("card").order_by("pk"))
    usual = [part for part in parts if yes_of(part.choices) is not None] or parts * (len(parts) == 1)
    if not usual:
        raise InputError(
            f"No synset is a yes/no one, so name the one whose choices are the classes: {_names(parts)}."
        )
    if len(questions := {part.question for part in usual}) > 1:
        listed = ", ".join(sorted(filter(None, questions))[:10])
        raise InputError(f"The release has tags and other synsets. Name the question to take: {listed}.")
    return usual


def _named_parts(release: Release, synsets: Sequence[str]) -> list[Part]:
    """A word means a question's tags, else a synset by its key, else by its name, else by its id."""
    parts = list(release.parts.defer("card").order_by("pk"))
    questions = release.project.synsets.filter(has_tags=True).values_list("pk", "name", "key")
    keys = {str(word): question[2] for question in questions for word in question}
    by_question, *indexes = (_by(field, parts) for field in ("question", "key", "name", "synset_id"))
    picked: set[Part] = set()
    for word in synsets:
        tags = word and by_question.get(keys.get(word, word))
        found = tags or next((index[word] for index in indexes if word in index), [])
        if not found:
            raise InputError(f"The release {release} has no synset {word[:100]!r}.")
        if len(found) > 1 and not tags:
            listed = ", ".join(part.key for part in found[:10])
            raise InputError(f"Several synsets are named {word!r}. Give one's key: {listed}.")
        picked.update(found)
    if not picked:
        raise InputError("Name at least one synset, or leave the list out.")
    if len(picked) > 1 and (other := next((part for part in picked if yes_of(part.choices) is None), None)):
        raise InputError(
            f"{other} is not a yes/no synset. Its choices can be the classes if it is the only one."
        )
    return [part for part in parts if part in picked]


def _by(field: str, parts: list[Part]) -> dict[str, list[Part]]:
    found: dict[str, list[Part]] = {}
    for part in parts:
        found.setdefault(str(getattr(part, field)), []).append(part)
    return found


def _names(parts: list[Part]) -> str:
    return ", ".join(part.name[:40] for part in parts[:10])
