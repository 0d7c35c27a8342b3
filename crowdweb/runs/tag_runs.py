"""Fitting a question's tags together. One run gives the question's own, and one of each tag.

Beside a run's usual arrays, the question's has:

- `ticked`: each image's `label` and `majority`, as a bit for each tag
- `likely`, where images have features: the places of the tags that those suggest for each
- `doubtful`, which begins with the images on which most tags are expected to be wrong
- `overturned`: the images on which a tag's label is not its majority's
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from aggregation import InputError, Result
from aggregation.methods import TagResults, Workers
from aggregation.votes import UNLABELLED, Bools, Ints
from crowdweb.core.jobs.runner import JobContext
from crowdweb.experts.models import Verdict
from crowdweb.runs import computation, summaries
from crowdweb.runs.models import Run
from crowdweb.runs.refreshing import revisions
from crowdweb.synsets.models import Snapshot, Synset
from crowdweb.synsets.models.arrays import Table, table
from crowdweb.synsets.tags import counts
from crowdweb.synsets.tags.likely import LIKELY


def prepare(context: JobContext, run: Run) -> Callable[[], dict[str, Table]]:
    """Read the inputs, in a transaction that holds the question's lock. Call what this gives outside of it."""
    question = Synset.objects.visible().get(pk=run.synset.question_id or run.synset_id)
    ids = question.current.tag_ids
    tags, digests = question.tags.visible().in_bulk(ids), revisions.expert_digests([question.pk, *ids])

    def run_of(synset: Synset) -> Run:
        new = Run(
            synset=synset, job=run.job, method=run.method, parameters=run.parameters, interim=run.interim
        )
        new.snapshot, new.revision, new.expert_digest = synset.current, synset.revision, digests[synset.pk]
        return run if synset.pk == run.synset_id else new

    of_tags = [run_of(tags[pk]) for pk in ids]
    return partial(_compute, context, run, run_of(question), of_tags, _expert(question.current))


def _expert(snapshot: Snapshot) -> Ints:
    """Images × tags."""
    places = {pk: place for place, pk in enumerate(snapshot.tag_ids)}
    known = Verdict.objects.filter(synset__in=places, trains=True, choice__isnull=False)
    said = known.values_list("image", "synset", "choice__answer")
    labels = [(image, places[tag], answer == "yes") for image, tag, answer in said]
    image, place, yes = np.array(labels, dtype=np.int64).reshape(-1, 3).T
    row = snapshot.image_rows(image)
    expert = np.full((snapshot.image_count, len(places)), UNLABELLED, np.int8)
    expert[row[row >= 0], place[row >= 0]] = yes[row >= 0]
    return expert


def _compute(context: JobContext, run: Run, whole: Run, tags: list[Run], expert: Ints) -> dict[str, Table]:
    """The arrays of `run`, which is `whole` or one of `tags`. Unless it is only a trial, the others are stored here."""
    if not tags:
        raise InputError("No answer ticks any tag.")
    inputs, record = computation.gather(whole.synset, whole.seen, expert[:, 0])
    results = TagResults(counts.load(whole.seen), expert, inputs.features, inputs.names, run.parameters)
    ticked, majority, tied = np.zeros((3, *expert.shape), bool)
    own: dict[str, Table] = {}

    def keep(one: Run, arrays: dict[str, Table]) -> None:
        one.evidence = record
        if one is run:
            own.update(arrays)
        elif run.is_default:
            with context.turn():
                one.synset.lock()
                if one.synset.revision != one.revision:  # What changed may be no part of the digest.
                    one.expert_digest = ""
                one.save()
                summaries.save(one, arrays)

    for place, (one, result) in enumerate(zip(tags, results.values(), strict=True)):
        ticked[:, place], majority[:, place] = result.label == 1, result.votes.majority == 1
        tied[:, place] = result.votes.counts[:, 0] == result.votes.counts[:, 1]
        if one is run or run.is_default:
            keep(one, summaries.summarise(one, result, expert[:, place]))
    keep(whole, _of_question(whole, results, ticked, majority, tied))
    return own


def _of_question(
    run: Run, results: TagResults, ticked: Bools, majority: Bools, tied: Bools
) -> dict[str, Table]:
    fit, votes, labelled = results.fit, results.answers.votes, results.labelled.any(axis=1)
    judged, doubt = results.known.all(axis=1), results.doubt
    overturned = ((ticked != majority) & ~tied & ~results.known).any(axis=1)
    seen, said = fit.seen.sum(axis=2), fit.ticked.sum(axis=2)
    with np.errstate(invalid="ignore"):
        workers = {
            "weight": np.ones(len(votes.workers)),
            "recall": said[1] / seen[1],
            "precision": said[1] / said.sum(axis=0),
        }
    label = np.where(labelled, 0, UNLABELLED)
    result = Result(
        votes=votes,
        method=run.method,
        parameters=results.parameters,
        label=label,
        probabilities=results.probability[:, None],
        tie=np.zeros(len(label), bool),
        weights=np.ones(len(votes)),
        workers=Workers(workers | {"ticks": said.sum(axis=0)}, None, 1),
        iterations=1,
        converged=True,
        expected_gain=doubt,
        votes_label=np.where(votes.voted, 0, UNLABELLED) if fit.described.any() else None,
    )
    arrays = summaries.summarise(run, result, np.where(judged, 0, UNLABELLED))
    order = np.argsort(-doubt, kind="stable").astype(np.int32)
    surest_first = np.argsort(-results.probability, kind="stable").astype(np.int32)
    run.disagreement_count = run.overturned_count = int(overturned.sum())
    run.findings = {"tags": ticked.sum(axis=0).tolist()}
    arrays |= {
        "ticked": table(label=np.packbits(ticked, axis=1), majority=np.packbits(majority, axis=1)),
        "doubtful": order[(labelled & ~judged)[order]],
        "overturned": surest_first[overturned[surest_first]],
    }
    if fit.described.any():
        likeliest = np.argsort(-fit.prior, axis=1, kind="stable")[:, :LIKELY]
        arrays["likely"] = table(places=likeliest.astype(np.int16))
    return arrays
