"""An image's labels and, in one sentence, what made a run give its own. That never argues for another label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from django.db import models
from django.http import Http404

from aggregation.methods import THRESHOLD
from aggregation.votes import UNLABELLED, Floats
from crowdweb.core.templatetags.pages import percent
from crowdweb.experts.experts import NO_SUCH_IMAGE
from crowdweb.review import ballots, history
from crowdweb.review.ballots import Ballot, Side
from crowdweb.runs.labels import FinalLabels, RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image

_LIKELIEST = 3


class Reason(models.TextChoices):
    EXPERT = "expert", "The run was given an expert's label"
    PICTURES = "pictures", "Features or predictions decided, and not the votes"
    THRESHOLD = "threshold", "The threshold decided against the likelier choice"
    TIE = "tie", "The run could not tell its best choices apart"
    VOTES = "votes", "The votes for the label weigh the most"
    PATTERN = "pattern", "The pattern of the votes decided, and not the sum of their weights"
    EARLIER_VOTES = "earlier_votes", "The votes have changed since the run"
    NONE = "none", "No run gives the image a label"


@dataclass(frozen=True)
class Explanation:
    reason: Reason
    label: str
    text: str
    #: The choices that got votes, or that the run thinks likely. The label's is first.
    rows: list[Side]


def of_image(final: FinalLabels, image: Image, run: Run | None, runs: Iterable[Run]) -> dict[str, Any]:
    """What an image's page and its route show: its votes as `run` weighed them, and its label in each of `runs`."""
    synset = final.synset
    votes, records = ballots.on_image(synset, image, run), final.of_images([image.pk]).records()
    if not (votes or records):
        raise Http404(NO_SUCH_IMAGE)
    return {
        "image": image,
        "listed": bool(records),
        "label": next((record for record in records if record["label"]), None),
        "runs": _labels_in(list(runs), image),
        "votes": votes,
        "why": explain(run, image, votes),
        "history": history.annotated(synset, history.of(synset).filter(image=image)),
    }


def _labels_in(runs: list[Run], image: Image) -> list[tuple[Run, dict[str, Any]]]:
    """The image's record in each of these finished runs that labelled it."""
    rows = {snapshot: snapshot.image_rows([image.pk]) for snapshot in {run.seen for run in runs}}
    found = [
        (run, RunLabels(run).take(rows[run.seen]).records()[0]) for run in runs if rows[run.seen][0] >= 0
    ]
    return [(run, record) for run, record in found if record["label"]]


def explain(run: Run | None, image: Image, votes: Sequence[Ballot]) -> Explanation:
    """`votes` have the weights of `run`."""
    cast = {side.label: side for side in ballots.sides(votes)}
    row = int(run.seen.image_rows([image.pk])[0]) if run else -1
    found = run.results.take("images", [row])[0] if run and row >= 0 else None
    if run is None or found is None or found["label"] < 0:
        return Explanation(Reason.NONE, "", "", list(cast.values()))

    # Choices may have been renamed or merged since the run, and the ballots have today's names.
    today, index = run.synset.current.choice_names, run.synset.current.choice_index
    names = [today[index[c["id"]]] if c["id"] in index else c["name"] for c in run.seen.choices]
    place, probabilities = int(found["label"]), found["probabilities"]
    label, chances = names[place], dict.fromkeys(names, 0.0)
    for name, probability in zip(names, probabilities.tolist(), strict=True):
        chances[name] += probability
    likely = [names[i] for i in np.argsort(-probabilities)[:_LIKELIEST] if probabilities[i] >= 0.01]
    rows = [
        replace(cast.get(name, Side(name)), probability=chances.get(name), given=name == label)
        for name in dict.fromkeys([label, *cast, *likely])
    ]

    seen_votes = int(run.seen.arrays.take("images", [row])[0]["counts"].sum())
    weighed = sum(ballot.weight is not None for ballot in votes)
    is_dataset = "suspects" in run.results.layout
    if found["expert"] != UNLABELLED and run.uses_expert:
        reason, text = Reason.EXPERT, f"An expert said “{label}”, and {run.method} took that as given."
    elif is_dataset and seen_votes == 1 and run.results.take("given", [row])[0] == place:
        reason, text = Reason.VOTES, f"It was given as “{label}”, which stays until a person changes it."
        if chances[label] < max(chances.values()):
            text += f" The picture looks more like “{max(chances, key=chances.__getitem__)}”."
    elif text := _by_pictures(run, row, names, place, seen_votes):
        reason = Reason.PICTURES
    elif text := _by_threshold(run, names, place, probabilities):
        reason = Reason.THRESHOLD
    elif found["tie"]:
        reason = Reason.TIE
        text = f"{run.method} can't tell its best choices apart, and took the most voted or else the first."
    elif not seen_votes == weighed == sum(side.votes for side in rows):
        reason, text = Reason.EARLIER_VOTES, "The votes on this image have changed since this run."
    else:
        reason, text = _by_votes(run, rows)
    return Explanation(reason, label, text, rows)


def _by_pictures(run: Run, row: int, names: list[str], place: int, votes: int) -> str:
    evidence = evidence_name(run)
    if not votes:
        return f"Nobody had voted on this image. Its label comes from {evidence} alone."
    if "votes_label" not in run.results.layout:
        return ""
    (by_votes,) = run.results.take("votes_label", [row]).tolist()
    if names[by_votes] == names[place]:
        return ""
    return f"{evidence.capitalize()} decided for “{names[place]}”. The votes alone would give “{names[by_votes]}”."


def evidence_name(run: Run) -> str:
    """What a run had besides the votes, in words."""
    seen = {kind for kind, value in run.evidence.items() if value}
    if "predictions" not in seen:
        return "the pictures"
    return "the pictures and a model's predictions" if "features" in seen else "a model's predictions"


def _by_threshold(run: Run, names: list[str], place: int, probabilities: Floats) -> str:
    threshold = run.parameters.get(THRESHOLD.name, THRESHOLD.default)
    if len(names) != 2 or threshold == THRESHOLD.default or probabilities[place] > 0.5:
        return ""
    return (
        f"The threshold decided: “{names[1]}” needs a probability above {percent(threshold, 1)}, "
        f"and has {percent(float(probabilities[1]), 1)}."
    )


def _by_votes(run: Run, rows: list[Side]) -> tuple[Reason, str]:
    own, *others = rows
    if (own.weight or 0) <= max([0, *(row.weight or 0 for row in others)]):
        return Reason.PATTERN, (
            f"The pattern of the votes points to “{own.label}”. {run.method} does not just add them up: it goes by "
            "how these workers vote on images of each label, and by how common each label is."
        )
    if not any(row.votes for row in others):
        return Reason.VOTES, f"Every vote is for “{own.label}”."
    if own.votes > max(row.votes for row in others):
        return Reason.VOTES, f"“{own.label}” has the most votes, and they weigh the most."
    text = f"The votes for “{own.label}” weigh the most, as {run.method} trusts those workers more."
    return Reason.VOTES, text
