"""Labelling with no crowd: rounds that never wait for a run, and how good the model's labels are by now.

Every label queues a run, which takes many seconds on a large synset. So a round is picked by fitting the model again
to only the last run's pool of a few thousand images, with every label up to this moment.
"""

from typing import Any

import numpy as np
from django.db import transaction

from aggregation import votes
from aggregation.evidence import Inputs, Rows
from aggregation.priorities import ROUND_COUNT
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts import verdicts
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import Mark
from crowdweb.runs import computation, solo
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import interim
from crowdweb.synsets.features import evidence
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.models import Synset

#: The screen gets its next round while this many images of the last are still open, so that nobody waits for it.
AHEAD = 3


class Outlook:
    def __init__(self, synset: Synset) -> None:
        #: Images that an expert has judged, and the others.
        self.judged = synset.verdicts.count()
        self.left = max(synset.current.image_count - self.judged, 0)
        self.run = run = latest_run(synset)
        #: The run that is on its way.
        self.pending = synset.runs.pending().filter(BY_DEFAULT).select_related("job").order_by("pk").last()
        #: The run's own, from labels that it held out. Empty until it has had a round of them.
        self.estimate: dict[str, Any] = run.findings.get("outlook", {}) if run and self.left else {}
        self.first_guesses = bool(run and run.first_guesses)
        self.stop = not self.left or bool(self.estimate.get("stop"))

    @property
    def sentence(self) -> str:
        if not self.left:
            return "An expert has judged every image."
        if not (found := self.estimate):
            done = f"{self.judged:,} of {counted(self.judged + self.left, 'image')} labelled."
            if self.run and self.run.evidence:
                return f"{done} A round or two will tell how many of the model's labels are likely wrong."
            return f"{done} Until the images have features, no model labels the others."
        wrong, gain = round(found["wrong"] * found["images"]), found["gain"]
        more = "Another 50" if self.left > 50 else "Labelling the rest"
        sentences = (
            f"Likely wrong: about {wrong:,} of the model's {counted(found['images'], 'label')}",
            f"({percent(found['low'])} to {percent(found['high'])}).",
            f"{more} would put about {gain:,} right." if gain else f"{more} would change little.",
            "You can stop here." * self.stop,
        )
        return " ".join(sentences).rstrip()


def latest_run(synset: Synset) -> Run | None:
    """The default method's, if it was made with no crowd and has the arrays of `runs/solo.py`."""
    runs = synset.runs.done().filter(BY_DEFAULT).with_arrays()
    run = runs.order_by("revision", "pk").last()
    return run if run and "sorted" in run.results.layout else None


def misfit_ids(synset: Synset) -> list[int]:
    return list(synset.verdicts.filter(mark=Mark.NO_CHOICE).order_by("image").values_list("image", flat=True))


def after_run(run: Run) -> None:
    """In the transaction that stores it: draw the first round, and prune the runs that single labels led to."""
    synset = run.synset
    if "next" not in run.results.layout or not synset.current.solo:
        return
    if run.evidence and not synset.key_images.exists():
        ids = run.seen.image_ids(run.results.read("next"))
        keys.store_round(synset, keys.shuffled(ids[keys.are_spare(synset, ids)]), 1)
    if run.interim:
        interim.prune(synset, None)


def add_round(synset: Synset, unless_open: int = 0) -> None:
    """Draw the next round, unless more images than that are open."""
    number = keys.last_round(synset) + 1
    if keys.open_count(synset) > unless_open or not keys.spare_count(synset):
        return
    run = latest_run(synset)
    drawn = keys.filled(synset, _instructive(synset, run) if run else [], ROUND_COUNT)
    with transaction.atomic():
        synset.lock()
        keys.store_round(synset, drawn, number)
        if run and run.revision != synset.revision:
            keys.run_soon(synset, hurry=True)


def _instructive(synset: Synset, run: Run) -> list[int]:
    pool, snapshot = run.results.read("pool"), run.seen
    rows = pool["row"]
    images = SynsetImages(synset, snapshot, rows)
    known = evidence.read(images)
    if not (known.features or known.predictions):
        return []
    scored = np.flatnonzero(pool["scored"])
    inputs = Inputs(
        votes.build(images.keys, [], snapshot.choice_names, [], [], [], keep_images=True),
        verdicts.training_labels(synset, snapshot)[rows],
        features=known.features,
        predictions=known.predictions,
        reviewed=computation.reviewed(synset, snapshot)[rows],
        names=Rows(scored, pool["names"][scored]) if len(scored) else None,
    )
    result = solo.fit(inputs, solo.marked_misfits(synset, snapshot)[rows])
    return images.ids[solo.next_round(result, ~keys.are_spare(synset, images.ids))].tolist()
