"""Renaming, defining, merging, reordering, ignoring and adding a synset's choices. The votes stay as they were cast."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from django.db import transaction

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import ANSWER_SIZE, Limits, quoted
from crowdweb.accounts.models import User
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk
from crowdweb.synsets.features import words
from crowdweb.synsets.models import Choice, Synset
from crowdweb.votes import ledger

KIND = "choices"
DEFINITION_SIZE, EDITS_AT_ONCE = 2000, 20_000
_COLUMNS = ("name", "definition", "position", "merged_into_id", "ignored", "split", "declared")


class Edit(TypedDict):
    #: None for a new choice.
    id: int | None
    name: str
    definition: NotRequired[str]
    merged_into: NotRequired[int | None]
    ignored: NotRequired[bool]
    #: Take back a choice that no vote or label has used.
    removed: NotRequired[bool]
    #: It is ignored because other choices take its place.
    split: NotRequired[bool]


def listed(synset: Synset) -> list[Choice]:
    """Those that count, in order, then those that are merged or ignored. An edit shows before it is counted."""
    counted = synset.snapshot.choices if synset.snapshot else []
    order = {choice["id"]: place for place, choice in enumerate(counted)}
    rows = list(synset.choices.order_by("pk"))
    used = {choice["id"] for choice in counted if choice["votes"]} | {c.merged_into_id for c in rows}
    used |= {choice.pk for choice in rows if choice.declared or _is_aside(choice)}
    used |= set(synset.expert_labels.filter(undone=None).values_list("choice", flat=True).distinct())
    # The snapshot cannot tell for one that was ignored until a moment ago, or none of whose votes count.
    if unsure := [c.pk for c in rows if c.pk not in used and (c.pk in order or c.position is not None)]:
        voted = ledger.visible(synset).filter(choice__in=bulk.among(unsure))
        used |= set(voted.values_list("choice", flat=True).distinct())
    shown = [choice for choice in rows if choice.pk in used]
    return sorted(
        shown, key=lambda c: (_is_aside(c), c.position is None, c.position, order.get(c.pk, len(order)))
    )


def _is_aside(choice: Choice) -> bool:
    return choice.ignored or choice.merged_into_id is not None


def _has_votes(synset: Synset, ids: list[int]) -> bool:
    return ledger.visible(synset).filter(choice__in=bulk.among(ids)).exists()


def parse(text: str) -> list[Edit]:
    """New choices as people type them: one on each line, with an optional definition after a colon or a tab."""
    edits = []
    for line in filter(None, map(str.strip, text.splitlines())):
        name, _, definition = line.partition("\t" if "\t" in line else ": ")
        edits.append(Edit(id=None, name=name.strip().removesuffix(":"), definition=definition.strip()))
        if not 0 < len(edits[-1]["name"]) <= ANSWER_SIZE or len(definition) > DEFINITION_SIZE:
            raise InputError(
                f"{quoted(line)} needs a name of up to {ANSWER_SIZE:,} letters. "
                f"A definition may have {DEFINITION_SIZE:,}."
            )
    return edits


@transaction.atomic
def edit(synset: Synset, edits: Sequence[Edit], *, user: User | None) -> Job:
    """Save the edits, and give the job that counts the votes again."""
    save(synset, edits)
    job = changes.recount(synset, user=user)
    if synset.snapshot:
        words.reworded(synset, user=user)
    return job


def run_queued(context: JobContext) -> None:
    """An edit that an earlier release stored as a job, and had not yet made."""
    synset = Synset.objects.visible().filter(pk=context.job.arguments["synset"]).first()
    if synset is None:
        raise InputError("The synset no longer has votes.")
    with context.atomic():
        context.finish_after([edit(synset, context.job.arguments["edits"], user=context.job.created_by)])


def save(synset: Synset, edits: Sequence[Edit]) -> None:
    """Inside a transaction. `edits` give the new order. Choices that they leave out follow, unchanged."""
    if synset.has_tags or synset.question_id:
        raise InputError(f"The choices of {synset.owner} are its tags. Rename one in its own settings.")
    synset.lock()
    shown = {choice.pk: choice for choice in listed(synset)}
    added = _add(synset, [edit["name"] for edit in edits if edit["id"] is None], shown)
    before = {c.pk: vars(c).copy() for c in (*shown.values(), *added.values())}

    ordered: dict[int, Choice] = {}
    for edit in edits:
        for pk in (edit["id"], edit.get("merged_into")):
            if pk is not None and pk not in shown:
                raise InputError(f"The synset has no choice with the id {pk}.")
        choice = shown[edit["id"]] if edit["id"] else added[fold(edit["name"])]
        if choice.pk in ordered:
            raise InputError(f"The choice {quoted(choice.name)} is listed twice.")
        choice.name, choice.definition = edit["name"], edit.get("definition", choice.definition)
        choice.ignored = edit.get("ignored", choice.ignored)
        choice.split = choice.ignored and edit.get("split", choice.split)
        target = edit.get("merged_into", choice.merged_into_id)
        choice.merged_into_id = None if target == choice.pk else target
        choice.declared |= edit["id"] is None
        ordered[choice.pk] = choice
    ordered |= {pk: choice for pk, choice in shown.items() if pk not in ordered}
    for position, choice in enumerate(ordered.values()):
        choice.position = position
        _follow_merges(choice, shown)
    removed = {edit["id"] for edit in edits if edit["id"] and edit.get("removed")}
    for pk in removed:
        _remove(synset, ordered[pk], list(ordered.values()))
    _check(synset, [choice for pk, choice in ordered.items() if pk not in removed])

    for column in _COLUMNS:
        values = {pk: getattr(choice, column) for pk, choice in ordered.items()}
        bulk.update(Choice, column, {pk: new for pk, new in values.items() if new != before[pk][column]})


def _add(synset: Synset, names: list[str], shown: Mapping[int, Choice]) -> dict[str, Choice]:
    """Rows for new choices, by their folded name. An undone import may have left one that can be used again."""
    taken = {choice.answer for choice in shown.values()}
    for name in names:
        if fold(name) in taken:
            raise InputError(f"{quoted(name)} is what votes call one of the choices already.")
    ids = Choice.ensure_answers(synset.pk, {fold(name): name for name in names}).ids
    return {choice.answer: choice for choice in synset.choices.filter(pk__in=bulk.among(ids.values()))}


def _follow_merges(choice: Choice, by_id: Mapping[int, Choice]) -> None:
    """If a is merged into b and b into c, then a is into c."""
    for _ in range(len(by_id) + 1):
        target = by_id.get(choice.merged_into_id or 0)
        if target is None or target.merged_into_id is None:
            return
        choice.merged_into_id = target.merged_into_id
    raise InputError(f"The merges of {quoted(choice.name)} go round in a circle. One choice has to stay.")


def _remove(synset: Synset, choice: Choice, others: list[Choice]) -> None:
    """The row stays, since a vote for it may be on its way. Such a vote brings the choice back."""
    if any(other.merged_into_id == choice.pk for other in others):
        raise InputError(
            f"{quoted(choice.name)} cannot be removed, because another choice is merged into it."
        )
    if choice.expert_labels.filter(undone=None).exists() or _has_votes(synset, [choice.pk]):
        raise InputError(f"{quoted(choice.name)} has votes or expert labels. Merge or ignore it instead.")
    choice.declared, choice.ignored, choice.merged_into_id, choice.position = False, False, None, None


def _check(synset: Synset, choices: list[Choice]) -> None:
    counted = {choice.pk: choice for choice in choices if not _is_aside(choice)}
    merged = [choice.pk for choice in choices if not choice.ignored and choice.merged_into_id in counted]
    voted = synset.snapshot is not None and synset.snapshot.vote_count > 0
    if voted and not any(choice.split for choice in choices) and not _has_votes(synset, [*counted, *merged]):
        raise InputError("No vote would count. Keep at least one choice that has votes.")
    if not counted:
        raise InputError("Keep at least one choice.")
    if len(counted) > (limit := Limits.from_environment().choices):
        raise InputError(
            f"That makes {len(counted):,} choices, and the limit is {limit:,} (CROWDWEB_MAX_CHOICES)."
        )
    name, times = Counter(fold(choice.name) for choice in counted.values()).most_common(1)[0]
    if times > 1:
        raise InputError(f"Two choices would be called {quoted(name)}. Merge one into the other instead.")
