"""Running a method on a snapshot, with whatever features and predictions its synset has, and its choices' names."""

from typing import Any

from aggregation import methods, quality
from aggregation.evidence import Inputs
from aggregation.votes import Bools, Ints
from crowdweb.experts.models import LabelPurpose
from crowdweb.runs import solo, summaries
from crowdweb.runs.models import Run
from crowdweb.synsets.features import evidence, words
from crowdweb.synsets.models import Snapshot, Synset
from crowdweb.synsets.models.arrays import Table


def compute(run: Run, expert: Ints) -> dict[str, Table]:
    """The arrays for `summaries.save`. It is slow, so call it outside any transaction."""
    given, run.evidence = gather(run.synset, run.seen, expert, methods.get(run.method).uses_features)
    arrays: dict[str, Table] = {}
    if run.seen.solo and run.is_default:
        result, arrays = solo.compute(given, solo.marked_misfits(run.synset, run.seen))
    else:
        result = quality.run_with_given_labels(given, run.method, run.parameters)
    if fault := run.evidence.get("names", {}).get("fault"):
        result.notes.append(f"The choices' names were not used. {fault}")
    return summaries.summarise(run, result, expert) | arrays


def gather(
    synset: Synset, snapshot: Snapshot, expert: Ints, reads_names: bool = True
) -> tuple[Inputs, dict[str, Any]]:
    """The inputs, and what a run records of them. Reading the choices' names loads a model, so only jobs call it."""
    known = evidence.load(synset, snapshot)
    names, read = words.score_names(synset, snapshot, known) if reads_names and known.features else (None, {})
    seen = reviewed(synset, snapshot)
    given = Inputs(snapshot.load(), expert, known.features, known.predictions, seen, names)
    return given, known.record | ({"names": read} if read else {})


def reviewed(synset: Synset, snapshot: Snapshot) -> Bools:
    """The images that an expert labelled in a gallery or on their page, where the run's label shows."""
    labels = synset.expert_labels.filter(source__in=(LabelPurpose.REVIEW, LabelPurpose.ACCEPTED), undone=None)
    return snapshot.image_mask(labels.values_list("image", flat=True))
