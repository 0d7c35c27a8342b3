"""Renaming, merging, reordering, ignoring and adding a synset's choices. The votes stay as they were cast."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from django.urls import reverse

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers.contract import quoted
from crowdweb.accounts.models import User
from crowdweb.jobs import queueing
from crowdweb.jobs.models import PENDING, Job, Queue
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets.models import Choice, Synset
from crowdweb.votes import changes, counting


class Edit(TypedDict):
    #: None for a new choice.
    id: int | None
    name: str
    merged_into: NotRequired[int | None]
    ignored: NotRequired[bool]


def listed(synset: Synset) -> list[Choice]:
    """Those that count, in order, then those that are merged or ignored."""
    order = {choice["id"]: place for place, choice in enumerate(synset.current.choices)}
    shown = [c for c in synset.choices.order_by("pk") if c.pk in order or c.merged_into_id or c.ignored]
    return sorted(shown, key=lambda choice: order.get(choice.pk, len(order)))


def pending(synset: Synset) -> Job | None:
    return synset.project.jobs.filter(kind="choices", status__in=PENDING, arguments__synset=synset.pk).last()


def start(synset: Synset, edits: Sequence[Edit], *, user: User | None) -> Job:
    """`edits` give the new order. Choices that they leave out follow, unchanged."""
    _edit(synset, list(synset.choices.order_by("pk")), edits)
    return queueing.enqueue(
        "choices",
        synset.project,
        f"Change the choices of {synset.name}",
        {"synset": synset.pk, "edits": list(edits)},
        user=user,
        queue=Queue.INTERACTIVE,
        exclusive=True,
        next_url=reverse("choices", args=[synset.pk]),
    )


def run(context: JobContext) -> None:
    with context.atomic():
        synset = Synset.objects.visible().filter(pk=context.job.arguments["synset"]).first()
        if synset is None:
            raise InputError("The synset no longer has votes.")
        rules = counting.Rules.of(synset)
        for choice in _edit(synset, rules.choices, context.job.arguments["edits"]):
            choice.save()
        counting.offered(synset, rules, set(synset.current.choice_index))  # Refuses too many.
        Choice.objects.bulk_update(rules.choices, ["name", "position", "merged_into", "ignored", "declared"])
        context.finish_after([changes.recount(synset, user=context.job.created_by)])


def _edit(synset: Synset, choices: list[Choice], edits: Sequence[Edit]) -> list[Choice]:
    """Change `choices` in memory, and return those that were added to it."""
    shown = [choice.pk for choice in listed(synset)]
    by_id = {choice.pk: choice for choice in choices if choice.pk in shown}
    unused = {choice.answer: choice for choice in choices if choice.pk not in shown}
    ordered: list[Choice] = []
    for edit in edits:
        for pk in (edit["id"], edit.get("merged_into")):
            if pk is not None and pk not in by_id:
                raise InputError(f"The synset has no choice with the id {pk}.")
        choice = by_id[edit["id"]] if edit["id"] else unused.pop(fold(edit["name"]), None)
        choice = choice or Choice(synset=synset, answer=fold(edit["name"]))
        if choice in ordered:
            raise InputError(f"The choice {quoted(choice.name)} is listed twice.")
        if edit["id"] is None and any(other.answer == choice.answer for other in by_id.values()):
            raise InputError(f"{quoted(edit['name'])} is what votes call one of the choices already.")
        choice.name, choice.ignored = edit["name"], edit.get("ignored", choice.ignored)
        target = edit.get("merged_into", choice.merged_into_id)
        choice.merged_into_id = None if target == edit["id"] else target
        choice.declared |= edit["id"] is None
        ordered.append(choice)
    ordered += [by_id[pk] for pk in shown if by_id[pk] not in ordered]
    for position, choice in enumerate(ordered):
        choice.position = position
        _follow_merges(choice, by_id)

    names = [fold(choice.name) for choice in ordered if not (choice.ignored or choice.merged_into_id)]
    if not names:
        raise InputError("No vote would count. Keep at least one choice that has votes.")
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two choices would be called {quoted(twice)}. Merge one into the other instead.")
    added = [choice for choice in ordered if choice.pk is None]
    choices += added
    return added


def _follow_merges(choice: Choice, by_id: dict[int, Choice]) -> None:
    """If a is merged into b and b into c, then a is into c."""
    for _ in range(len(by_id) + 1):
        target = by_id.get(choice.merged_into_id or 0)
        if target is None or target.merged_into_id is None:
            return
        choice.merged_into_id = target.merged_into_id
    raise InputError(f"The merges of {quoted(choice.name)} go round in a circle. One choice has to stay.")
