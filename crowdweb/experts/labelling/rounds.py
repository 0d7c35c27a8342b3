"""Further rounds of key images, and whether they still change anything."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from django.core.cache import cache
from django.db import transaction
from django.db.models import Q, QuerySet

from aggregation import InputError, methods
from aggregation.priorities import ROUND_COUNT, has_settled, next_round
from aggregation.votes import UNLABELLED, Ints
from crowdweb.accounts.models import User
from crowdweb.experts.labelling import keys, solo
from crowdweb.runs import scheduler
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.synsets.features import evidence
from crowdweb.synsets.models import Synset


@dataclass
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
    now = RoundStanding(keys.last_round(synset) or 1, keys.open_count(synset))
    if synset.current.solo:
        now.outlook = solo.Outlook(synset)
        now.pending = now.outlook.pending
    elif not now.open:
        (_measure_tags if synset.has_tags else _measure)(synset, now)
        if now.run is None:
            coming = synset.runs.pending().filter(Q() if synset.has_tags else BY_DEFAULT)
            now.pending = coming.order_by("pk").first()
    if not now.open and (now.run or now.outlook or _tagged_alone(synset)):
        now.more = min(ROUND_COUNT, keys.spare_count(synset))
    return now


def _tagged_alone(synset: Synset) -> bool:
    """An expert who gives tags with no crowd waits for no run."""
    return synset.has_tags and not synset.current.vote_count


def _measure(synset: Synset, now: RoundStanding) -> None:
    """Fill in what a finished round changed. If the votes changed too, its own part is not known."""
    said = keys.listed(synset).filter(round=now.round).exclude(choice_id=None)
    given, index = dict(said.values_list("image", "choice_id")), synset.current.choice_index
    ids, wanted = list(given), np.array([index.get(choice, UNLABELLED) for choice in given.values()])
    before, now.run = _runs_around(synset, ids, wanted)
    if now.run and before and before.snapshot_id == now.run.snapshot_id:
        now.before, now.given = before, len(ids)
        now.changed, differing = _changes(before, now.run)
        now.other_labels = differing - int(np.count_nonzero(now.run.seen.image_rows(ids) >= 0))
        earlier = _on_images(synset, before, "label", ids)
        own = earlier != wanted
        now.corrected = int(np.count_nonzero(own & (earlier != UNLABELLED)))
        now.settled = now.round > 1 and has_settled(int(own.sum()), now.changed, before.seen.image_count)
    elif now.run and now.round == 1:  # The run has set its labels against those that it gives with no expert.
        now.changed = now.run.findings.get("changed_by_expert")
        now.other_labels = max(now.run.expert_count - len(ids), 0)


def _measure_tags(question: Synset, now: RoundStanding) -> None:
    """What a round changed is counted in images with other tags."""
    runs = _default_runs(question)
    now.run = run = runs.filter(revision=question.revision).last()
    if run is None:
        return
    drawn = list(question.key_images.filter(round=now.round).values_list("image", flat=True))
    most_labels = run.expert_count - len(drawn) // 2 - 1
    if before := runs.filter(snapshot=run.snapshot_id, expert_count__lte=most_labels).last():
        old, new = (one.results.read("ticked")["label"] for one in (before, run))
        differs, unjudged = (old != new).any(axis=1), run.results.read("images")["expert"] == UNLABELLED
        rows = run.seen.image_rows(drawn)
        now.before, now.given = before, len(drawn)
        now.corrected, now.changed = int(differs[rows[rows >= 0]].sum()), int((differs & unjudged).sum())
        now.settled = now.round > 1 and has_settled(now.corrected, now.changed, run.seen.image_count)


def add(synset: Synset, user: User | None = None) -> None:
    """Draw the next round, for what it would teach the model. With no crowd, a round that is still open will do."""
    if synset.current.solo:
        solo.add_round(synset)
        return
    synset.check_no_tag()
    now, alone = standing(synset), _tagged_alone(synset)
    if now.open:
        raise InputError(f"Finish this round first: {now.open} key images still wait for a label.")
    if not keys.spare_count(synset):
        raise InputError("Every image has an expert's label already.")
    if now.run is None and not alone:
        raise InputError(
            f"The next round is drawn from a fresh run of {methods.DEFAULT}. Let one finish first."
        )
    latest = _default_runs(synset).last()
    number = 1 if alone and not synset.key_images.exists() else now.round + 1
    drawn = keys.filled(synset, _instructive(synset, latest) if latest else [], ROUND_COUNT)
    with transaction.atomic():
        synset.lock()
        if keys.store_round(synset, drawn, number) and latest and not alone:
            # What has changed since the latest run must not be credited to the round.
            baseline = latest if latest.revision == synset.revision else scheduler.start(synset, user=user)
            synset.rounds.update_or_create(number=number, defaults={"baseline": baseline})


def _instructive(synset: Synset, run: Run) -> list[int]:
    """The ids of the images from which the run expects to learn the most, and that don't look alike."""
    labels = RunLabels(run).take(np.arange(run.seen.image_count))
    gain = run.results.read("lesson") if "lesson" in run.results.layout else None
    exclude = ~keys.are_spare(synset, labels.ids)
    if synset.has_tags and gain is not None:
        spare = np.array(keys.shuffled(np.flatnonzero(~exclude)), np.int64)
        return labels.ids[spare[np.argsort(-gain[spare], kind="stable")[:ROUND_COUNT]]].tolist()
    features = evidence.load(synset, run.seen).features
    rows = next_round(labels.counts, labels.probabilities, exclude, lesson=gain, features=features)
    return labels.ids[rows].tolist()


def _default_runs(synset: Synset) -> QuerySet[Run]:
    return Run.objects.whole().done().filter(BY_DEFAULT, synset=synset).order_by("revision", "pk")


def _runs_around(synset: Synset, image_ids: list[int], wanted: Ints) -> tuple[Run | None, Run | None]:
    """`RoundStanding.before` and `RoundStanding.run`, for a round whose images got the choices `wanted`."""
    runs = _default_runs(synset)
    ids = list(runs.values_list("pk", flat=True))

    def seen_by(pk: int) -> Ints:
        return _on_images(synset, runs.get(pk=pk), "expert", image_ids)

    if not ids or (seen_by(ids[-1]) != wanted).any():
        return None, None
    first = bisect_left(ids, True, hi=len(ids) - 1, key=lambda pk: bool((seen_by(pk) == wanted).all()))
    begun = bisect_left(ids, True, hi=first, key=lambda pk: bool((seen_by(pk) != UNLABELLED).any()))
    return runs.get(pk=ids[begun - 1]) if begun else None, runs.get(pk=ids[first])


def _on_images(synset: Synset, run: Run, column: str, image_ids: list[int]) -> Ints:
    """The run's "label", or the "expert" label that it saw, on each of these images, among today's choices."""
    rows, today = run.seen.image_rows(image_ids), synset.current.choice_places(run.seen)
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
