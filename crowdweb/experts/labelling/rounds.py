"""Further rounds of key images, and whether they still change anything."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from django.core.cache import cache
from django.db import transaction
from django.db.models import Max, QuerySet

from aggregation import InputError, methods
from aggregation.priorities import ROUND_COUNT, has_settled, next_round
from aggregation.votes import UNLABELLED, Ints
from crowdweb.accounts.models import User
from crowdweb.experts.labelling import keys, solo
from crowdweb.experts.models import SampledImage
from crowdweb.runs import scheduler
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets.features import evidence
from crowdweb.synsets.models import Synset


@dataclass(frozen=True)
class RoundStanding:
    """Where a synset's labelling stands. Rounds go by the default method, whichever run gives the final labels."""

    round: int
    #: Key images that wait for a label.
    open: int
    #: How many images a further round would have, if one can be drawn now.
    more: int = 0
    #: The first run that saw the finished round's labels as they now are, and the last that saw none of them.
    run: Run | None = None
    before: Run | None = None
    #: Until there is such a `run`: the one that is on its way.
    pending: Run | None = None
    #: How many labels of images with no expert's label differ between the two.
    changed: int | None = None
    #: Expert labels outside the round that differ between the two, and so have a part in `changed`.
    other_labels: int = 0
    #: Whether a further round changed so few that more labelling is not worth it.
    settled: bool = False
    #: How many labels the round has, and how many of them `before` had given another choice.
    given: int = 0
    corrected: int | None = None
    #: With no crowd, in place of all that says what the round changed.
    outlook: solo.Outlook | None = None


def standing(synset: Synset) -> RoundStanding:
    number = synset.key_images.aggregate(latest=Max("round", default=1))["latest"]
    waiting = keys.open_count(synset)
    if synset.current.solo:
        outlook, more = (
            solo.Outlook.of(synset),
            0 if waiting else min(ROUND_COUNT, keys.spare_count(synset)),
        )
        return RoundStanding(number, waiting, more, pending=outlook.pending, outlook=outlook)
    if waiting:
        return RoundStanding(number, waiting)
    if synset.has_tags:
        return _of_tags(synset, number)
    labels = keys.listed(synset).filter(round=number).exclude(choice_id=None)
    given = dict(labels.values_list("image", "choice_id"))
    before, run = _runs_around(synset, given)
    if run is None:
        pending = synset.runs.pending().filter(BY_DEFAULT).order_by("pk").first()
        return RoundStanding(number, 0, pending=pending)
    more = min(ROUND_COUNT, keys.spare_count(synset))
    if before and before.snapshot_id == run.snapshot_id:
        changed, differing = _changes(before, run)
        others = differing - int(np.count_nonzero(run.seen.image_rows(list(given)) >= 0))
        earlier, wanted = _on_images(synset, before, "label", given), _choices(synset, given)
        own = earlier != wanted
        corrected = int(np.count_nonzero(own & (earlier != UNLABELLED)))
        settled = number > 1 and has_settled(int(own.sum()), changed, run.seen.image_count)
        return RoundStanding(
            number, 0, more, run, before, None, changed, others, settled, len(given), corrected
        )
    if number == 1:  # The run itself has set its labels against those that it would give with no expert.
        others = max(run.expert_count - len(given), 0)
        return RoundStanding(number, 0, more, run, None, None, run.findings.get("changed_by_expert"), others)
    return RoundStanding(number, 0, more, run)  # The votes changed too, so the round's own part is not known.


def _of_tags(question: Synset, number: int) -> RoundStanding:
    """What a round changed is counted in images with other tags."""
    runs, more = _default_runs(question), min(ROUND_COUNT, keys.spare_count(question))
    run = runs.filter(revision=question.revision).last()
    if run is None:
        pending = question.runs.pending().order_by("pk").first()
        return RoundStanding(number, 0, 0 if question.current.vote_count else more, pending=pending)
    drawn = list(question.key_images.filter(round=number).values_list("image", flat=True))
    before = runs.filter(
        snapshot=run.snapshot_id, expert_count__lte=run.expert_count - len(drawn) // 2 - 1
    ).last()
    if before is None:
        return RoundStanding(number, 0, more, run)
    old, new = (one.results.read("ticked")["label"] for one in (before, run))
    differs, unjudged = (old != new).any(axis=1), run.results.read("images")["expert"] == UNLABELLED
    rows = run.seen.image_rows(drawn)
    corrected, changed = int(differs[rows[rows >= 0]].sum()), int((differs & unjudged).sum())
    settled = number > 1 and has_settled(corrected, changed, run.seen.image_count)
    return RoundStanding(number, 0, more, run, before, None, changed, 0, settled, len(drawn), corrected)


def add(synset: Synset, user: User | None = None) -> None:
    """Draw the next round, for what it would teach the model. With no crowd, a round that is still open will do."""
    if synset.current.solo:
        solo.add_round(synset)
        return
    synset.check_no_tag()
    now = standing(synset)
    if now.open:
        raise InputError(f"Finish this round first: {now.open} key images still wait for a label.")
    if not keys.spare_count(synset):
        raise InputError("Every image has an expert's label already.")
    if synset.has_tags and not synset.current.vote_count:
        run, number = _default_runs(synset).last(), now.round + synset.key_images.exists()
        drawn = keys.filled(synset, _instructive(synset, run) if run else [], ROUND_COUNT)
        rows = (SampledImage(synset=synset, image_id=image, round=number) for image in drawn)
        SampledImage.objects.bulk_create(rows, ignore_conflicts=True)
        return
    if now.run is None:
        raise InputError(
            f"The next round is drawn from a fresh run of {methods.DEFAULT}. Let one finish first."
        )
    latest = _default_runs(synset).last() or now.run
    drawn = keys.filled(synset, _instructive(synset, latest), ROUND_COUNT)
    with transaction.atomic():
        synset.lock()
        # Two people at once draw the same round, which is then there already.
        if synset.key_images.filter(round__gt=now.round).exists():
            return
        SampledImage.objects.bulk_create(
            (SampledImage(synset=synset, image_id=image, round=now.round + 1) for image in drawn),
            ignore_conflicts=True,
        )
        # What has changed since the latest run must not be credited to the round.
        baseline = latest if latest.revision == synset.revision else scheduler.start(synset, user=user)
        synset.rounds.update_or_create(number=now.round + 1, defaults={"baseline": baseline})


def _instructive(synset: Synset, run: Run) -> list[int]:
    """The ids of the images from which the run expects to learn the most, and that don't look alike."""
    labels = RunLabels(run).take(np.arange(run.seen.image_count))
    gain = run.results.read("lesson") if "lesson" in run.results.layout else None
    exclude = keys.taken(synset, labels.ids) | (synset.current.image_rows(labels.ids) < 0)
    if synset.has_tags and gain is not None:
        spare = np.array(keys.shuffled(np.flatnonzero(~exclude)), np.int64)
        return labels.ids[spare[np.argsort(-gain[spare], kind="stable")[:ROUND_COUNT]]].tolist()
    features = evidence.load(synset, run.seen).features
    rows = next_round(labels.counts, labels.probabilities, exclude, lesson=gain, features=features)
    return labels.ids[rows].tolist()


def _default_runs(synset: Synset) -> QuerySet[Run]:
    return Run.objects.whole().done().filter(BY_DEFAULT, synset=synset).order_by("revision", "pk")


def _runs_around(synset: Synset, given: dict[int, int]) -> tuple[Run | None, Run | None]:
    """`RoundStanding.before` and `RoundStanding.run`, for a round's labels as image id → choice id."""
    runs = _default_runs(synset)
    ids, wanted = list(runs.values_list("pk", flat=True)), _choices(synset, given)

    def seen_by(pk: int) -> Ints:
        return _on_images(synset, runs.get(pk=pk), "expert", given)

    if not ids or (seen_by(ids[-1]) != wanted).any():
        return None, None
    first = bisect_left(ids, True, hi=len(ids) - 1, key=lambda pk: bool((seen_by(pk) == wanted).all()))
    begun = bisect_left(ids, True, hi=first, key=lambda pk: bool((seen_by(pk) != UNLABELLED).any()))
    return runs.get(pk=ids[begun - 1]) if begun else None, runs.get(pk=ids[first])


def _choices(synset: Synset, given: dict[int, int]) -> Ints:
    index = synset.current.choice_index
    return np.array([index.get(choice, UNLABELLED) for choice in given.values()])


def _on_images(synset: Synset, run: Run, column: str, given: dict[int, int]) -> Ints:
    """The run's "label", or the "expert" label that it saw, on each of a round's images, among today's choices."""
    rows, index = run.seen.image_rows(list(given)), synset.current.choice_index
    today = np.array([*(index.get(choice["id"], UNLABELLED) for choice in run.seen.choices), UNLABELLED])
    return np.where(rows >= 0, today[run.results.take("images", rows.clip(min=0))[column]], UNLABELLED)


def _changes(before: Run, after: Run) -> tuple[int, int]:
    """How many labels differ where the expert gave none, and how many of the expert's own."""
    # Runs never change, so neither does this.
    key = f"round-changes:{before.pk}:{after.pk}:{after.created.timestamp()}"
    if (found := cache.get(key)) is None:
        old, new = before.results.read("images"), after.results.read("images")
        changed = (old["label"] != new["label"]) & (new["expert"] == UNLABELLED)
        found = int(np.count_nonzero(changed)), int(np.count_nonzero(old["expert"] != new["expert"]))
        cache.set(key, found, timeout=None)
    return found
