"""`auto`'s findings, with the images and workers that they speak of."""

from dataclasses import dataclass
from typing import Any

from crowdweb.review.tiles import tally
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image, Worker

_KINDS, _EXAMPLES, _WORKERS = 6, 5, 12


@dataclass(frozen=True)
class Kind:
    """Images that workers treat alike."""

    label: str
    images: int
    #: Whether workers part ways on it.
    split: bool
    #: The choices that got most of its votes, with their shares.
    shares: list[tuple[str, float]]
    #: What the expert said of its images, in words.
    expert: str
    examples: list[Image]


@dataclass(frozen=True)
class Drift:
    """The crowd's accuracy from workers' first votes to their last, scaled for an SVG of 100 by 100."""

    points: str
    low: float
    high: float
    first: float
    last: float


@dataclass(frozen=True)
class Findings:
    sentences: list[str]
    kinds: list[Kind]
    more_kinds: int
    #: Some of those who hold another definition.
    workers: list[Worker]
    more_workers: int
    drift: Drift | None


def of(run: Run) -> Findings | None:
    found = run.findings
    if "sentences" not in found:
        return None
    ranked = sorted(found["kinds"], key=lambda kind: (not kind["split"], -kind["images"]))
    others = found["other_definition"]
    ids = run.seen.arrays.take("workers", others["workers"][:_WORKERS])["id"].tolist()
    workers = Worker.objects.in_bulk(ids)
    return Findings(
        sentences=found["sentences"],
        kinds=_kinds(run, ranked[:_KINDS]),
        more_kinds=len(ranked[_KINDS:]) + found.get("unlisted_kinds", 0),
        workers=[workers[pk] for pk in ids if pk in workers],
        more_workers=others["count"] - len(ids),
        drift=_drift(found["drift"]["curve"]) if found["drift"]["used"] else None,
    )


def record(run: Run) -> dict[str, Any]:
    """The findings as the API gives them, with keys in place of rows."""
    found, arrays, names = run.findings, run.seen.arrays, run.seen.choice_names
    if "sentences" not in found:
        return {"sentences": [], "kinds": [], "other_definition": [], "drift": []}
    keys = iter(arrays.take("image_keys", [row for kind in found["kinds"] for row in kind["examples"]]))
    return {
        "sentences": found["sentences"],
        "kinds": [
            {
                "label": names[kind["label"]],
                "images": kind["images"],
                "split": kind["split"],
                "shares": dict(zip(names, kind["shares"], strict=True)),
                "examples": [next(keys) for _ in kind["examples"]],
            }
            for kind in found["kinds"]
        ],
        "other_definition": arrays.take("worker_keys", found["other_definition"]["workers"]).tolist(),
        "drift": found["drift"]["curve"] if found["drift"]["used"] else [],
    }


def _kinds(run: Run, kinds: list[dict[str, Any]]) -> list[Kind]:
    rows = [row for kind in kinds for row in kind["examples"][:_EXAMPLES]]
    ids = dict(zip(rows, run.seen.arrays.take("images", rows)["id"].tolist(), strict=True))
    images, names = run.synset.images_by_id(ids.values()), run.seen.choice_names
    return [
        Kind(
            label=names[kind["label"]],
            images=kind["images"],
            split=kind["split"],
            shares=sorted(zip(names, kind["shares"], strict=True), key=lambda pair: -pair[1])[:2],
            expert=tally(names, kind["expert"]),
            examples=[images[ids[row]] for row in kind["examples"][:_EXAMPLES] if ids[row] in images],
        )
        for kind in kinds
    ]


def _drift(curve: list[float]) -> Drift | None:
    if len(curve) < 2:
        return None
    # Whole tens of points, so that a slight drift does not look steep.
    low = min(int(10 * min(curve)), 9) / 10
    high = min(int(10 * max(curve)) + 1, 10) / 10
    points = (
        f"{100 * i / (len(curve) - 1):.1f},{100 * (high - accuracy) / (high - low):.1f}"
        for i, accuracy in enumerate(curve)
    )
    return Drift(" ".join(points), low, high, curve[0], curve[-1])
