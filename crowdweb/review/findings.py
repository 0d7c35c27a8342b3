"""`auto`'s findings, with the images and workers that they speak of."""

from typing import Any

from crowdweb.review.tiles import tally
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Worker

_KINDS, _EXAMPLES, _WORKERS = 6, 5, 12


def for_page(run: Run) -> dict[str, Any] | None:
    """The largest kinds of image that workers treat alike, and some of those who hold another definition."""
    found = run.findings
    if "sentences" not in found:
        return None
    ranked = sorted(found["kinds"], key=lambda kind: (not kind["split"], -kind["images"]))
    others = found["other_definition"]
    ids = run.seen.arrays.take("workers", others["workers"][:_WORKERS])["id"].tolist()
    workers = Worker.objects.in_bulk(ids)
    return {
        "sentences": found["sentences"],
        "kinds": _kinds(run, ranked[:_KINDS]),
        "more_kinds": len(ranked[_KINDS:]) + found.get("unlisted_kinds", 0),
        "workers": [workers[pk] for pk in ids if pk in workers],
        "more_workers": others["count"] - len(ids),
        "drift": _drift(found["drift"]["curve"]) if found["drift"]["used"] else None,
    }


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


def _kinds(run: Run, kinds: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each with the two choices that got most of its votes, and what the expert said of its images."""
    rows = [row for kind in kinds for row in kind["examples"][:_EXAMPLES]]
    ids = dict(zip(rows, run.seen.image_ids(rows).tolist(), strict=True))
    images, names = run.synset.images_by_id(ids.values()), run.seen.choice_names
    return [
        {
            **kind,
            "label": names[kind["label"]],
            "shares": sorted(zip(names, kind["shares"], strict=True), key=lambda pair: -pair[1])[:2],
            "expert": tally(names, kind["expert"]),
            "examples": [images[ids[row]] for row in kind["examples"][:_EXAMPLES] if ids[row] in images],
        }
        for kind in kinds
    ]


def _drift(curve: list[float]) -> dict[str, Any] | None:
    """The crowd's accuracy from workers' first votes to their last, scaled for an SVG of 100 by 100."""
    if len(curve) < 2:
        return None
    # Whole tens of points, so that a slight drift does not look steep.
    low = min(int(10 * min(curve)), 9) / 10
    high = min(int(10 * max(curve)) + 1, 10) / 10
    points = (
        f"{100 * i / (len(curve) - 1):.1f},{100 * (high - accuracy) / (high - low):.1f}"
        for i, accuracy in enumerate(curve)
    )
    return {"points": " ".join(points), "low": low, "high": high, "first": curve[0], "last": curve[-1]}
