"""Scoring a synset's images against words: its choices' names, or a phrase that somebody searches for.

Only jobs do it, so that no web process loads a model.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from django.conf import settings
from django.db import transaction
from django.urls import reverse

from aggregation import InputError, pixels
from aggregation.choices import place_of_yes
from aggregation.evidence import Rows, have_meaning, name_scores, phrase_scores, phrases_for
from crowdweb.accounts.models import User
from crowdweb.collecting.models import Collection, new_stamp
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job, Queue
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs import scheduler
from crowdweb.runs.models import BY_DEFAULT
from crowdweb.runs.refreshing import revisions
from crowdweb.synsets.features import embeddings, evidence
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Kind, VectorSet
from crowdweb.synsets.models import Snapshot, Synset

SEARCH = "search"
PHRASE_SIZE = 200
#: A search gives this many images, the best first.
FOUND = 480


class Wording(NamedTuple):
    """What the model is told of each choice."""

    names: list[str]
    definitions: list[str]

    @classmethod
    def of(cls, synset: Synset, snapshot: Snapshot) -> "Wording":
        """Yes and no describe no picture, so the synset's own name and definition stand for yes."""
        if synset.has_tags:
            tags = synset.tags.only("question", "name", "definition").in_bulk(snapshot.tag_ids)
            own = [tags[pk] for pk in snapshot.tag_ids]
            return cls([tag.name for tag in own], [tag.definition for tag in own])
        defined = dict(synset.choices.exclude(definition="").values_list("pk", "definition"))
        words = cls(snapshot.choice_names, [defined.get(choice["id"], "") for choice in snapshot.choices])
        if (yes := place_of_yes(snapshot.choice_names)) is not None:
            name, definition = Synset.objects.values_list("name", "definition").get(pk=synset.pk)
            words.names[yes], words.names[1 - yes] = name, "no"
            words.definitions[yes] = words.definitions[yes] or definition
        return words

    @property
    def digest(self) -> str:
        """Of what the model reads. It has no use for the definition of a choice whose name is telling."""
        return hashlib.sha256(json.dumps(phrases_for(*self)).encode()).hexdigest()[:16]


def score_names(
    synset: Synset, snapshot: Snapshot, known: evidence.Evidence
) -> tuple[Rows | None, dict[str, Any]]:
    """The images' scores for each choice, and what a run records of them: nothing if no model of theirs reads text.

    A model that cannot be loaded fails no run, since the features are still worth having. The record has the `fault`.
    """
    words = Wording.of(synset, snapshot)
    try:
        for source, features in zip(known.sources, known.features, strict=True):
            if model := _text_model(source):
                record = {"model": source.model_name, "digest": words.digest}
                if not have_meaning(*words):
                    return None, record
                return Rows(features.images, name_scores(features.values, model, *words)), record
    except InputError as error:
        return None, {"fault": str(error)}
    return None, {}


def _text_model(source: VectorSet) -> str | None:
    """What to load to read text for these features. A file may name any model, but only the operator's is loaded."""
    if source.kind == Kind.PICTURES:
        model = embeddings.source_of(source.name)
    else:
        allowed = (
            (settings.FEATURES_MODEL, *pixels.model_parts(settings.FEATURES_MODEL)) if source.model else ()
        )
        model = next((one for one in allowed if source.model in (one, pixels.model_identity(one))), "")
    return model if model and pixels.reads_text(model) else None


def last_read(synset: Synset) -> dict[str, Any]:
    """The record of the names in the default method's latest run. Other methods don't read them."""
    seen = synset.runs.done().filter(BY_DEFAULT).order_by("pk").values_list("evidence", flat=True).last()
    return (seen or {}).get("names", {})


@transaction.atomic
def reworded(synset: Synset, *, user: User | None, queue: Queue = Queue.INTERACTIVE) -> None:
    """After a change to a synset's name or to any definition: run again, if a run has read other words."""
    if synset.question:
        synset, asking = synset.question, Collection.objects.filter(parts__synset=synset.question)
        # Afterwards, since a collection is locked before its synset.
        transaction.on_commit(lambda: asking.update(stamp=new_stamp()))
    synset.lock()
    read, begun = last_read(synset).get("digest"), synset.runs.pending().exclude(revision=None)
    has_changed = read and read != Wording.of(synset, synset.current).digest
    if has_changed or (synset.current.solo and begun.exists()):
        revisions.advance_for_good([synset])
        scheduler.start(synset, user=user, queue=queue)


@transaction.atomic
def start_search(synset: Synset, phrase: str, *, user: User | None) -> Job:
    title, arguments = f"Search the pictures of {synset}", {"synset": synset.pk, "phrase": phrase}
    job = queueing.enqueue(SEARCH, synset.project, title, arguments, user=user, queue=Queue.INTERACTIVE)
    job.next_url = reverse("images", args=[synset.pk], query={"found": job.pk})
    job.save(update_fields=["next_url"])
    return job


def search(context: JobContext) -> None:
    """The job."""
    synset = Synset.objects.visible().filter(pk=context.job.arguments["synset"]).first()
    if synset is None:
        raise InputError("The synset was deleted meanwhile.")
    images = SynsetImages(synset, synset.current)
    model, features = _searchable(evidence.find(images)[0])
    context.progress(0.5, f"Comparing {len(features.images):,} pictures")
    scores = phrase_scores(features.values, model, context.job.arguments["phrase"])
    rows = features.images[np.argsort(-scores, kind="stable")[:FOUND]]
    context.finish(images=[images.keys[row] for row in rows], ids=images.ids[rows].tolist())


def _searchable(found: Sequence[evidence.Found]) -> tuple[str, Rows]:
    for one in found:
        if (model := _text_model(one.sets[0])) and (features := one.read()):
            return model, features
    raise InputError(
        "Searching by a phrase needs features from the server's model of pictures and text. Embed the pictures first."
    )
