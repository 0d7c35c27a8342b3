"""What an admin does to a collection: open it, change it, withdraw it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from django.db import transaction

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.collecting import limits, planner
from crowdweb.collecting.doubt import estimate, with_picture
from crowdweb.collecting.models import Collection, CollectionSynset, Ending, Example, State, new_link
from crowdweb.collecting.workers.models import Task, TaskState
from crowdweb.core.jobs.models import Job
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.runs.refreshing import changes, plans
from crowdweb.synsets.models import Synset
from crowdweb.votes import sources

#: By default, an image may get this many votes beyond those that a typical image already has.
MORE_VOTES = 7
MOST_EXAMPLES = 12


def default_max_votes(synsets: Sequence[Synset]) -> int:
    return MORE_VOTES + max(round(s.current.vote_count / max(s.current.image_count, 1)) for s in synsets)


def why_not(synset: Synset) -> str:
    """Why workers can't vote on this synset yet, if they can't."""
    snapshot = synset.current
    if synset.question:
        return f"{synset} is a tag of {synset.question}. Collect votes there, on all its tags at once."
    if len(snapshot.choices) < 2 and not snapshot.tag_ids:
        return f"{synset} needs at least two choices."
    if not snapshot.image_count:
        return f"{synset} has no images yet."
    for start in range(0, snapshot.image_count, 5000):
        if with_picture(snapshot.arrays.read("image_index", start, start + 5000)["id"]).any():
            return ""
    return f"No image of {synset} has a picture or a web address, so workers would have nothing to look at."


def start(
    synsets: Sequence[Synset],
    *,
    user: User | None,
    instructions: str = "",
    examples: Mapping[int, int] | None = None,
    **settings: Any,
) -> Collection:
    """Open a collection. `examples` are for the first synset: see `instruct`."""
    for synset in synsets:
        if reason := why_not(synset):
            raise InputError(reason)
    first, more = synsets[0], len(synsets) - 1
    settings.setdefault("max_votes", default_max_votes(synsets))
    if fixed := settings.get("votes_per_image"):
        settings["max_votes"] = fixed
    elif "budget" not in settings:
        needed = estimate(synsets, settings.get("confidence", Collection().confidence), settings["max_votes"])
        settings["budget"] = needed.budget
    settings.setdefault("name", first.name[:170] + (f" and {more:,} more" if more else ""))
    with transaction.atomic():
        collection = Collection.objects.create(
            project=first.project, source=sources.create(first.project), created_by=user, **settings
        )
        parts = CollectionSynset.objects.bulk_create(
            CollectionSynset(collection=collection, synset=synset, instructions=instructions)
            for synset in synsets
        )
        _set_instructions(parts[0], instructions, examples or {}, user)
    _plan_anew(collection)
    return collection


def instruct(part: CollectionSynset, text: str, examples: Mapping[int, int], *, user: User | None) -> None:
    """`examples` maps images to choices, by id. Whoever names an example has labelled it as an expert."""
    _set_instructions(part, text, examples, user)
    _plan_anew(part.collection)


@transaction.atomic
def _set_instructions(
    part: CollectionSynset, text: str, examples: Mapping[int, int], user: User | None
) -> None:
    part.collection.lock()
    if len(examples) > MOST_EXAMPLES:
        raise InputError(f"Choose at most {MOST_EXAMPLES} examples. Workers won't study more.")
    synset = part.synset
    if not with_picture(np.array(list(examples), dtype=np.int64)).all():
        raise InputError("An example needs a picture.")
    known = dict(synset.verdicts.filter(image__in=examples).values_list("image", "choice"))
    if new := [(i, Answer(Mark.LABELLED, c)) for i, c in examples.items() if known.get(i) != c]:
        experts.record(synset, user, new, LabelPurpose.REVIEW)
    part.examples.all().delete()
    Example.objects.bulk_create(Example(part=part, image_id=i, choice_id=c) for i, c in examples.items())
    CollectionSynset.objects.filter(pk=part.pk).update(instructions=text, planned=None)
    part.collection.save(update_fields=[])


def change(collection: Collection, **settings: Any) -> None:
    """Also pauses, resumes and ends, by `state`. A collection that ended by itself goes on if it now can."""
    with transaction.atomic():
        collection.lock()
        if collection.withdrawn:
            raise InputError("A withdrawn collection can't be changed. Open a new one.")
        limits.guard(collection)
        if fixed := settings.get("votes_per_image", collection.votes_per_image):
            settings["max_votes"] = fixed
        elif collection.votes_per_image:
            settings.setdefault("max_votes", collection.max_votes + MORE_VOTES)
        budget = settings.get("budget")
        if budget is not None and budget != collection.budget:
            limits.release_abandoned(collection)
            if budget < (claimed := collection.claimed()):
                raise InputError(
                    f"The budget can't be less than the {claimed:,} votes that are bought or in workers' hands."
                )
        state = settings.pop("state", None) or _state_after(collection, settings)
        if "instructions" in settings:
            collection.parts.update(instructions=settings.pop("instructions"))
        for name, value in settings.items():
            setattr(collection, name, value)
        if state != collection.state:
            collection.state, collection.ending = state, Ending.STOPPED if state == State.DONE else ""
        collection.save()
        collection.parts.update(planned=None)
    _plan_anew(collection)


def _state_after(collection: Collection, settings: Mapping[str, Any]) -> str:
    bounds = settings.keys() & {"budget", "max_votes", "confidence", "votes_per_image"}
    moved = any(settings[name] != getattr(collection, name) for name in bounds)
    return State.OPEN if moved and collection.ending not in ("", Ending.STOPPED) else collection.state


def _plan_anew(collection: Collection) -> None:
    """One part at once, so that the very next worker finds tasks. A job does the others."""
    unplanned = list(collection.parts.filter(planned=None).order_by("pk")[:2])
    if unplanned:
        planner.plan(unplanned[0])
    if len(unplanned) > 1:
        plans.queue(collection)
    collection.refresh_from_db()
    changes.bring_forward(collection.synset_ids())
    limits.end_if_finished(collection)


def replace_link(collection: Collection) -> None:
    """The old link stops working at once. Workers who are given the new one go on where they were."""
    collection.link = new_link()
    collection.save(update_fields=["link"])


@transaction.atomic
def ask_again(synset: Synset, choice_ids: Sequence[int]) -> list[Collection]:
    """After these choices were set aside: offer their images again to those who gave them. The old votes stay.

    Gives the collections that ask, which are open again and have the budget for it.
    """
    given = Task.objects.filter(
        part__synset=synset, state=TaskState.ANSWERED, choice__in=choice_ids, buys_vote=True
    )
    collections = Collection.objects.filter(parts__tasks__in=given).exclude(ending=Ending.WITHDRAWN)
    asking = list(collections.distinct().order_by("pk"))
    for collection in asking:
        total = 0
        for participant in collection.participants.filter(tasks__in=given).distinct().order_by("pk"):
            participant.lock()
            count = given.filter(participant=participant).update(
                state=TaskState.RETURNED, answered=None, choice=None, suspicion=0
            )
            # A rater has that much left to do. A stranger is paid for what they did.
            if collection.members_only:
                participant.answers, participant.finished = participant.answers - count, None
                participant.save(update_fields=["answers", "finished"])
            total += count
        collection.lock()
        collection.budget = collection.budget and collection.budget + total
        if collection.state == State.DONE:
            collection.state, collection.ending = State.OPEN, ""
        collection.save()
        collection.parts.update(planned=None)
        plans.queue(collection)
    return asking


@transaction.atomic
def withdraw(collection: Collection, *, user: User | None) -> Job:
    """End it, and take out all its votes. Who did how much is kept, since they are still to be paid."""
    collection.lock()
    limits.guard(collection)
    collection.end(Ending.WITHDRAWN)
    page = collection.get_absolute_url()
    return sources.withdraw(collection.source, f"Withdraw {collection}", user=user, next_url=page)
