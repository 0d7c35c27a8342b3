"""Splitting a choice into narrower ones. Its votes are kept as they were cast, and their workers are asked again."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import quoted
from crowdweb.accounts.models import User
from crowdweb.collecting import controls
from crowdweb.collecting.models import Collection
from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import Choice, Synset
from crowdweb.votes import choices, ledger
from crowdweb.votes.choices import Edit


class Split(NamedTuple):
    #: It counts the votes again.
    job: Job
    images: int
    #: Those that ask again. There are none for votes that came in files.
    collections: list[Collection]


@transaction.atomic
def split(synset: Synset, choice_id: int, parts: Sequence[Edit], *, user: User | None) -> Split:
    """The parts take its place in the order. One may be a choice that exists, and one may take over its name."""
    if synset.owner.has_tags:
        raise InputError("A tag can't be split. Add the new tags to its question.")
    synset.lock()
    listed = choices.listed(synset)
    counting = {fold(one.name): one for one in listed if not (one.ignored or one.merged_into_id)}
    old = next((one for one in counting.values() if one.pk == choice_id), None)
    if old is None:
        raise InputError("That choice does not count in this synset. It may have been split already.")
    names = {fold(part["name"]) for part in parts}
    if len(names) < max(len(parts), 2):
        raise InputError(f"Give at least two different choices to split {quoted(old.name)} into.")
    del counting[fold(old.name)]
    if names & {fold(old.name), old.answer}:
        _vacate(old)
    merged = [one for one in listed if one.merged_into_id == old.pk and not one.ignored]
    for one in merged:
        if one.answer in names:
            _vacate(one)
    edits = []
    for one in listed:
        if one == old:
            edits += [part for part in parts if fold(part["name"]) not in counting]
        edits.append(Edit(id=one.pk, name=one.name))
        if one == old or one in merged:
            edits[-1].update({"ignored": True, "split": True})
    ids, images = [one.pk for one in (old, *merged)], image_count(synset, old)
    job = choices.edit(synset, edits, user=user)
    return Split(job, images, controls.ask_again(synset, ids))


def _vacate(choice: Choice) -> None:
    """Free a choice's name for a narrower one, so that its own votes don't take on that meaning."""
    choice.name = f"{choice.name} (before the split)"
    choice.answer = f"{choice.answer} (choice {choice.pk})"
    choice.save()


def image_count(synset: Synset, choice: Choice) -> int:
    ids = [choice.pk, *synset.choices.filter(merged_into=choice, ignored=False).values_list("pk", flat=True)]
    return ledger.visible(synset).filter(choice__in=ids).values("image").distinct().count()
