"""What `auto` found, as plain data and a few sentences. Images and workers are indices into `Votes`."""

from typing import Any

import numpy as np

from aggregation.evidence import Inputs
from aggregation.methods.auto import groups
from aggregation.methods.auto.crowd import Crowd
from aggregation.methods.auto.groups import Group
from aggregation.methods.auto.lone_expert import AHEAD, Estimates
from aggregation.methods.auto.pictures import Combined
from aggregation.methods.base import Fit
from aggregation.methods.cells import Cells
from aggregation.methods.result import decide
from aggregation.numerics import descending
from aggregation.votes import UNLABELLED, Floats, Ints, Votes

EXAMPLES = 8
LISTED_WORKERS = 50
DESCRIBED_KINDS = 3
#: Each kind has a figure for every choice, so past so many choices only so many kinds are listed.
MANY_CHOICES, LISTED_KINDS = 100, 20


def add(
    result: Fit, inputs: Inputs, cells: Cells | None, crowd: Crowd | None, combined: Combined | None
) -> None:
    """Fill in the result's findings, and for each worker 1 if they hold another definition and 0 if not."""
    votes = inputs.votes
    label, _ = decide(result.probabilities, votes.counts)
    result.findings = {
        "sentences": [],
        "kinds": [],
        "other_definition": {"count": 0, "workers": []},
        "drift": {"used": False, "curve": []},
        "changed_by_expert": 0,
    }
    if cells and crowd:
        found, result.workers["other_definition"] = _of_crowd(
            cells, crowd, label[votes.voted], np.flatnonzero(votes.voted)
        )
        result.findings |= found
    if combined:
        assert result.votes_label is not None
        result.findings["pictures"] = found = _of_pictures(inputs, combined, label, result.votes_label)
        result.findings["sentences"].append(sentence := _on_pictures(inputs, found))
        if not combined.used:
            result.notes.append(sentence)


def add_lone_expert(result: Fit, inputs: Inputs, estimates: Estimates, used: bool) -> None:
    """With no votes: how far the names are trusted, and the running estimate."""
    sentences, outlook = result.findings["sentences"], estimates.outlook if used else None
    result.findings["pictures"]["refuted"] = estimates.refuted
    if inputs.names:
        result.findings["names"] = {"trust": estimates.trust}
        if estimates.trust < 0.2:
            sentences.append(
                "The choices' names foretell the expert's labels poorly, so they count for little."
            )
    if outlook:
        result.findings["outlook"] = outlook
    if outlook and outlook["images"]:
        sentences.append(
            f"About {outlook['wrong']:.0%} of the other {_count(outlook['images'], 'label')} are likely wrong "
            f"({outlook['low']:.0%} to {outlook['high']:.0%}). Another {AHEAD} from the expert would put about "
            f"{outlook['gain']:,} right{', so this is a good time to stop' * outlook['stop']}."
        )


def _of_crowd(cells: Cells, crowd: Crowd, label: Ints, rows: Ints) -> tuple[dict[str, Any], Floats]:
    """`rows` holds each voted image's index among all images."""
    votes, expert = cells.votes, crowd.expert
    kinds = groups.gather(votes, crowd, label)
    split = [False] * len(kinds)
    surety: Floats = np.zeros(len(votes.workers))
    if crowd.has_kinds:
        split, surety = groups.disputes(cells, kinds)
    others = descending(surety)[: np.count_nonzero(surety)]
    curve = [] if crowd.careers is None else crowd.careers.curve(crowd.truth)
    disputed = [kind for kind, splits in zip(kinds, split, strict=True) if splits]
    listed = list(zip(kinds, split, strict=True))
    if len(votes.choices) > MANY_CHOICES:
        listed = sorted(listed, key=lambda pair: (not pair[1], -len(pair[0].images)))[:LISTED_KINDS]
    findings = {
        "sentences": [
            *_on_kinds(votes, disputed),
            *_on_workers(votes, len(others), bool(disputed)),
            *_on_echoes(crowd.source),
            _on_drift(votes, crowd, curve),
            _on_expert(int((expert != UNLABELLED).sum()), crowd.changed),
        ],
        "kinds": [_kind(kind, splits, expert, rows) for kind, splits in listed],
        "unlisted_kinds": len(kinds) - len(listed),
        "other_definition": {"count": len(others), "workers": others[:LISTED_WORKERS].tolist()},
        "drift": {"used": crowd.drift is not None, "curve": curve},
        "changed_by_expert": crowd.changed,
    }
    return findings, (surety > 0).astype(np.float64)


def _of_pictures(inputs: Inputs, combined: Combined, label: Ints, votes_label: Ints) -> dict[str, Any]:
    votes, described = inputs.votes, inputs.described
    free = ~inputs.known
    foretold = (combined.guess[votes.image] == votes.choice)[described[votes.image]]
    return {
        "images": int(described.sum()),
        "used": combined.used,
        "changed": int((free & votes.voted & (label != votes_label)).sum()),
        "unvoted": int((free & described & ~votes.voted).sum()),
        "agreement": float(foretold.mean()) if foretold.size else None,
    }


def _on_pictures(inputs: Inputs, found: dict[str, Any]) -> str:
    given = [name for name in ("names", "features", "predictions") if getattr(inputs, name)]
    what = " and ".join(filter(None, [", ".join(given[:-1]), given[-1]]))
    unvoted = f"{_count(found['unvoted'], 'image')} with no vote"
    if not found["used"]:
        outcome = ", so they overrule no vote" if len(inputs.votes) else ""
        return f"The {what} could not be shown to foretell the labels{outcome}."
    if found["agreement"] is None:
        return f"The {what} labelled {unvoted}."
    changed = _count(found["changed"], "label") if found["changed"] else "no label"
    also = f", and labelled {unvoted}" if found["unvoted"] else ""
    return f"The {what} alone foretell {found['agreement']:.0%} of the votes. They changed {changed}{also}."


def _kind(kind: Group, split: bool, expert: Ints, rows: Ints) -> dict[str, Any]:
    said = expert[kind.images]
    return {
        "label": kind.label,
        "images": len(kind.images),
        "shares": (kind.votes / kind.votes.sum()).tolist(),
        "split": split,
        "expert": np.bincount(said[said != UNLABELLED], minlength=len(kind.votes)).tolist(),
        "examples": rows[kind.images[:EXAMPLES]].tolist(),
    }


def _on_kinds(votes: Votes, disputed: list[Group]) -> list[str]:
    if not disputed:
        return ["The votes show no kind of image that the crowd splits on."]
    sentences: list[str] = []
    for kind in sorted(disputed, key=lambda kind: -len(kind.images))[:DESCRIBED_KINDS]:
        shares = kind.votes / kind.votes.sum()
        label, rival = votes.choices[kind.label], votes.choices[kind.rival]
        sentences.append(
            f"The crowd splits on {'another' if sentences else 'one'} kind, {_count(len(kind.images), 'image')} "
            f"labelled “{label}”: {shares[kind.label]:.0%} of their votes say so, and {shares[kind.rival]:.0%} "
            f"say “{rival}”."
        )
    if len(disputed) > DESCRIBED_KINDS:
        sentences.append(f"It also splits on {_count(len(disputed) - DESCRIBED_KINDS, 'smaller kind')}.")
    return sentences


def _on_workers(votes: Votes, others: int, disputed: bool) -> list[str]:
    if not others:
        return ["No worker clearly holds another definition."] if disputed else []
    return [
        f"{others:,} of {len(votes.workers):,} workers {'holds' if others == 1 else 'hold'} another definition: "
        "they get the clear images right, and steadily vote against the label on a disputed kind."
    ]


def _on_echoes(source: Ints) -> list[str]:
    sizes = np.bincount(source)
    if not (sizes := sizes[sizes > 1]).size:
        return []
    return [
        f"{sizes.sum():,} workers, in {_count(len(sizes), 'group')}, agree with each other far more than their "
        f"accuracy explains, so {'the' if len(sizes) == 1 else 'each'} group has one vote an image."
    ]


def _on_drift(votes: Votes, crowd: Crowd, curve: list[float]) -> str:
    if votes.time is None:
        return "The votes have no times, so drift in accuracy could not be checked."
    if crowd.careers is None:
        return "No worker's votes differ in time, so drift in accuracy could not be checked."
    if crowd.drift is None:
        return "No worker-by-worker drift in accuracy was clear enough to use."
    trend = f" (from {curve[0]:.0%} at first to {curve[-1]:.0%} at last, on average)" if curve else ""
    return f"Workers' accuracy drifted as they worked{trend}, so each vote is weighed by the votes around it."


def _on_expert(labelled: int, changed: int) -> str:
    if not labelled:
        return "There are no expert labels yet, so these labels rest on the crowd alone."
    outcome = _count(changed, "other label") if changed else "no other label"
    return f"The expert's {_count(labelled, 'label')} changed {outcome}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
