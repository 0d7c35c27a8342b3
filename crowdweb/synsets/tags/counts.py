"""From a question's answers to its tags' snapshots, and back."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from django.db import transaction
from scipy import sparse

from aggregation.choices import fold
from aggregation.quality import Agreement
from aggregation.tags import ANSWERED, NO_YES, Answers
from aggregation.votes import Ints, Votes
from crowdweb.synsets import bulk, snapshots
from crowdweb.synsets.models import Choice, Snapshot, Synset
from crowdweb.synsets.models.arrays import table
from crowdweb.synsets.tags import answers as stored

#: So many images are ranked as key images, which leaves some to stand in.
_RANKED = 500

Noter = Callable[[type[Synset] | type[Snapshot], list[int]], None]


def store(
    question: Synset, votes: Votes, said: Ints, image_ids: Ints, worker_ids: Ints, note: Noter
) -> tuple[Snapshot, dict[Synset, Snapshot | None]]:
    """The question's snapshot, and that of each tag that has changed, none yet visible. `said` are the choices' ids.

    A tag that nobody declared, and that no answer knows of any more, gets none. `note` is told of new rows.
    """
    answers, synsets = _parse(question, votes, said, note)
    choices = Choice.objects.filter(synset__in=bulk.among(tag.pk for tag in synsets))
    ids = {(tag, name): pk for tag, name, pk in choices.values_list("synset", "answer", "pk")}
    found: dict[Synset, Snapshot | None] = dict.fromkeys(question.tags.exclude(snapshot=None))
    was, digest = {tag.pk: tag.snapshot_id for tag in synsets}, hashlib.sha256()

    def note_snapshot(snapshot: Snapshot) -> None:
        note(Snapshot, [snapshot.pk])

    for place, tag in enumerate(synsets):
        own = [{"id": ids[tag.pk, name], "name": name, "merged": [], "of_tag": True} for name in NO_YES]
        voters = worker_ids[answers.asked(place)]
        made = snapshots.store(tag, answers.votes_on(place), image_ids, voters, own, note_snapshot)
        found[tag] = made
        digest.update(made.digest.encode())
    answer, tag_place = answers.ticks.nonzero()
    arrays: dict[str, Any] = {
        "ticks": table(answer=answer.astype(np.int32), tag=tag_place.astype(np.int16)),
        "forms": answers.forms.ravel(),
        "form": answers.form,
        "most_split": answers.most_split(_RANKED),
    }
    tag_ids = [tag.pk for tag in synsets]
    only = {"id": 0, "name": ANSWERED, "merged": [], "tags": tag_ids, "digest": digest.hexdigest()}
    changed = {tag: made for tag, made in found.items() if made is None or made.pk != was.get(tag.pk)}
    agreed = _agreement([made for made in found.values() if made and made.vote_count])
    whole = snapshots.store(question, votes, image_ids, worker_ids, [only], note_snapshot, arrays, agreed)
    return whole, changed


def _agreement(tags: list[Snapshot]) -> Agreement | None:
    """Over the votes on all tags. The question's own votes say only who answered, and so always agree."""
    if not tags:
        return None
    share = np.average([tag.agreement for tag in tags], weights=[tag.vote_count for tag in tags])
    return Agreement(float(share), None, "each tag has its own")


def _parse(question: Synset, votes: Votes, said: Ints, note: Noter) -> tuple[Answers, list[Synset]]:
    """The answers, and the synset of each of their tags."""
    used, said = np.unique(said, return_inverse=True)
    by_id = stored.texts_of(question.pk, used.tolist())
    known = stored.Tags(question, question.tags.order_by("pk"))
    declared = [word for word, tag in zip(known.words, known.synsets, strict=True) if tag.declared]
    aliases = {name: known.words[place] for name, place in known.places.items()}
    answers = Answers.parse(votes, [by_id[pk] for pk in used.tolist()], said, declared, aliases)
    if any(fold(tag) not in known.places for tag in answers.tags):
        with transaction.atomic():
            Synset(pk=question.pk).lock()
            note(Synset, stored.add(question, answers.tags).created)
    known = stored.Tags(question, question.tags.select_related("snapshot").order_by("pk"))
    places = np.array([known.places[fold(tag)] for tag in answers.tags], dtype=np.int64)
    order = np.argsort(places)
    tags = tuple(answers.tags[column] for column in order)
    answers = replace(answers, tags=tags, ticks=answers.ticks[:, order], forms=answers.forms[:, order])
    return answers, [known.synsets[place] for place in places[order]]


def load(snapshot: Snapshot) -> Answers:
    """Of a question's snapshot. The tags are called by their synsets' ids."""
    tags, ticks, form = snapshot.tag_ids, snapshot.arrays.read("ticks"), snapshot.arrays.read("form")
    cells = ticks["answer"], ticks["tag"]
    ticked = sparse.csc_array((np.ones(len(ticks), bool), cells), (len(form), len(tags)))
    forms = snapshot.arrays.read("forms").reshape(-1, max(len(tags), 1))[:, : len(tags)]
    return Answers(snapshot.load(), tuple(map(str, tags)), ticked, forms, form)
