"""Uploaded files of features and predictions: taking them in, storing them, and removing them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DatabaseError, models, transaction
from django.urls import reverse

from aggregation import InputError
from aggregation.evidence import Vectors, read_features, read_predictions
from aggregation.pixels import printable
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core import files
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk, images
from crowdweb.synsets.features import claims, coverage, embeddings, evidence
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Kind, Row, VectorSet
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import counting

STORE = "store-features"
#: The `imports` app's job, which gives added images the pictures that wait for them. It is queued by its name.
_LINK = "add-addresses"
#: Of rows written in one transaction.
_BYTES = 4 * 1024**2


class OnClash(models.TextChoices):
    """What to do with a file that names no synset, when it is not plain whose images its keys are."""

    SHARE = "share"
    REFUSE = "refuse"
    #: For pages: the file waits, and the job's result holds the question.
    ASK = "ask"


def start(
    project: Project,
    file: File,
    kind: Kind,
    *,
    user: User | None,
    synset: Synset | None = None,
    on_clash: str = OnClash.REFUSE,
    add_images: bool = False,
    model: str = "",
) -> Job:
    """With `add_images`, the keys that match no image become images of the synset."""
    if kind == Kind.PREDICTIONS and synset and synset.owner.has_tags:
        raise InputError("Tags take no predictions. Import the model's tags as one more worker's answers.")
    if add_images and synset:
        synset.check_no_tag()
    if add_images and synset is None:
        if len(synsets := project.synsets.visible().asked()[:2]) != 1:
            raise InputError("Name the synset that the file's other images are added to.")
        synset = synsets[0]
    name, stored = printable(file.name or "upload"), files.new_name("uploads", project.pk)
    files.check_size(name, file.size)
    new = VectorSet.objects.create(
        project=project, kind=kind, name=name, upload=stored, model=model, created_by=user
    )
    try:
        default_storage.save(stored, file)
        return queue(new, synset, on_clash, user, add_images)
    except BaseException:
        with suppress(OSError, DatabaseError):  # Else a later job deletes it.
            default_storage.delete(stored)
            new.delete()
        raise


@transaction.atomic
def answer(waiting: VectorSet, synset: Synset | None, *, user: User | None) -> Job:
    """Store a file that was asked about: for one synset, or else for all that it fits."""
    waiting = VectorSet.objects.select_for_update(no_key=True).get(pk=waiting.pk)
    if not waiting.clash:
        raise InputError(f"{waiting.name} is no longer waiting for an answer.")
    return queue(waiting, synset, OnClash.SHARE, user)


@transaction.atomic
def remove(vector_set: VectorSet, *, user: User | None) -> Job:
    if vector_set.kind == Kind.PICTURES:
        return embeddings.turn_off(vector_set, user=user)
    job = coverage.queue(vector_set.project, user=user)
    VectorSet.objects.filter(pk=vector_set.pk).update(active=False, job=job)
    return job


@transaction.atomic
def queue(
    new: VectorSet, synset: Synset | None, on_clash: str, user: User | None, add_images: bool = False
) -> Job:
    job = queueing.enqueue(
        STORE,
        new.project,
        f"Store the {new.kind} in {new.name}",
        {"on_clash": on_clash, "add_images": add_images},
        user=user,
        lock=coverage.lock_of(new.project),
        next_url=reverse("features", args=[new.project_id]),
    )
    VectorSet.objects.filter(pk=new.pk).update(synset=synset, job=job)
    return job


def store(context: JobContext) -> None:
    new = VectorSet.objects.filter(job=context.job).select_related("synset__snapshot").first()
    if new is None:
        raise InputError("The file, or its synset, was removed meanwhile.")
    adds_to = new.synset if context.job.arguments.get("add_images") else None
    if adds_to:
        counting.catch_up(context, adds_to)
    try:
        # An attempt that was killed while it tidied up has left its result on the job.
        result = context.job.result if new.active else _store(context, new, adds_to is not None)
    except (InputError, MemoryError):
        coverage.delete_unused(context)
        raise
    if "clash" not in result:
        coverage.queue_map(new.project)
        coverage.delete_unused(context)
    counts = _add_unmatched(context, new, adds_to) if adds_to else []
    context.finish_anyway(counts, "Counting the images", **result)


def _store(context: JobContext, new: VectorSet, add_images: bool) -> dict[str, Any]:
    context.progress(0.02, f"Reading {new.name}")
    vectors = _read(new)
    known = coverage.sharing_images(new.project, new.synset)
    check_keys(vectors, (SynsetImages(one, one.current) for one in known.iterator(100)), add_images)
    _write_rows(context, new, vectors)
    others, new.model = evidence.active_sets(new.project_id), new.model or vectors.model
    # At first it is taken to be for every set, to see what it would do for each.
    new.image_set_ids = set(new.project.image_sets.values_list("pk", flat=True))
    sets = [new, *(old for old in others if new.kind == Kind.FEATURES or not _replaces(new, vectors, old))]

    records, matches = {}, claims.Matches(new)
    for theirs, record in coverage.survey(context, sets, new.synset, start=0.6):
        records[theirs.synset] = record
        matches.add(theirs)
    if matches.examples and not matches.rows:
        raise vectors.no_match(matches.examples)
    if new.synset:
        chosen = {new.synset.image_set_id}
    elif context.job.arguments["on_clash"] == OnClash.SHARE:
        chosen = set(matches.rows)
    elif not (doubt := matches.doubt()):
        chosen = matches.clear
    elif context.job.arguments["on_clash"] == OnClash.ASK:
        return {"clash": doubt}
    else:
        raise InputError(
            f'{new.name}: {doubt["sentence"]} Name the synset that the file is for ("synset"), '
            'or set "on_clash" to share if it is for all that it fits.'
        )

    new.image_set_ids, replaced, notes = chosen, [], []
    for old in others:
        is_same_model = new.model and old.model == new.model
        if _replaces(new, vectors, old):
            replaced.append(old.pk)
        elif new.kind == old.kind == Kind.FEATURES and old.image_set_ids & chosen and not is_same_model:
            beside = " Runs use them side by side." if old.model != new.model else ""
            notes.append(
                f"{old.name} does not fill in for it, because the two do not name the same model.{beside}"
            )
    used = matches.used(chosen, new.synset if new.kind == Kind.PREDICTIONS else None)
    if rest := len(vectors) - used:
        fate = "were added as images with no vote" if add_images else "match no image yet"
        notes.append(f"{rest:,} of its {len(vectors):,} keys {fate}.")
    served = {synset.pk: record for synset, record in records.items() if new.is_for(synset)}
    synsets = len(served.keys() & matches.synsets.keys())
    result = {"rows": len(vectors), "matched": used, "synsets": synsets, "notes": notes}
    with context.atomic():
        new.active = True
        new.save(update_fields=["active", "row_count", "width", "dtype", "choices", "model"])
        new.image_sets.set(chosen if new.kind == Kind.FEATURES else ())
        VectorSet.objects.filter(pk__in=replaced).update(active=False, job=None)
        coverage.publish(context, served)
        context.row.update(result=result)
    return result


def _read(new: VectorSet) -> Vectors:
    with files.local(new.upload.name, new.name) as path:
        if new.kind == Kind.FEATURES:
            return read_features(path, new.name)
        if new.synset is None or new.synset.snapshot is None:
            raise InputError(f"{new.name}: The synset no longer has any images.")
        new.choices = [choice["id"] for choice in new.synset.snapshot.choices]
        return read_predictions(path, new.synset.snapshot.choice_names, new.name)


def check_keys(vectors: Vectors, synsets: Iterable[SynsetImages], add_images: bool = False) -> None:
    """Refuse a file of other images before any of it is stored."""
    examples: list[str] = []
    for theirs in synsets:
        if vectors.may_match([*theirs.keys, *theirs.locations.values()]):
            return
        examples = examples or theirs.keys[:3]
    if examples:
        raise vectors.no_match(examples)
    if not add_images:
        raise InputError(
            f"{vectors.name}: No key matches an image, as there are none yet. Add votes or images first."
        )


def _write_rows(context: JobContext, new: VectorSet, vectors: Vectors) -> None:
    new.row_count, new.width = vectors.values.shape
    new.dtype = vectors.values.dtype.newbyteorder("<").str
    context.delete_all(new.rows.all(), 5000)
    step = max(1, min(10_000, _BYTES // vectors.values[0].nbytes))
    for start in range(0, len(vectors), step):
        context.progress(0.1 + 0.5 * start / len(vectors), f"Row {start + 1:,} of {len(vectors):,}")
        some = slice(start, start + step)
        pairs = zip(vectors.keys[some], vectors.values[some].astype(new.dtype), strict=True)
        rows = [(new.pk, images.group_of(key), key, row.tobytes()) for key, row in pairs]
        with context.turn():
            bulk.insert(Row, ("vector_set_id", "group", "key", "vector"), rows)


def _add_unmatched(context: JobContext, stored: VectorSet, synset: Synset) -> list[Job]:
    """Make images of the keys that match none. Gives the synset's count, if it gained any.

    The file is in use already, so cancelling does not stop this.
    """
    if synset.snapshot is None:
        return []
    taken = set(SynsetImages(synset, synset.snapshot).row_ids(stored).tolist())
    if not (keys := [key for pk, key in stored.rows.values_list("pk", "key") if pk not in taken]):
        return []
    new: list[int] = []
    for some in bulk.pieces(keys, 5000):
        with context.turn(cleaning_up=True):
            stored.project.lock()
            ids, created = Image.ensure_in(synset.image_set_id, some)
            images.add(synset.pk, ids.values())
        new += created
    user, arguments = context.job.created_by, {"synset": synset.pk, "images": len(keys), "new": new}
    with context.atomic(cleaning_up=True):
        queueing.enqueue(
            _LINK, synset.project, f"Add images to {synset}", arguments, user=user, exclusive=True
        )
        return [changes.recount(synset, user=user)]


def _replaces(new: VectorSet, vectors: Vectors, old: VectorSet) -> bool:
    """A synset has one file of each model's predictions. One of features stays while it holds a key that the
    new one lacks, is another model's, or serves other images."""
    if (old.kind, old.synset_id, old.model) != (new.kind, new.synset_id, new.model):
        return False
    return new.kind == Kind.PREDICTIONS or (
        (bool(new.model) or old.width == new.width)
        and old.image_set_ids <= new.image_set_ids
        and old.row_count <= len(vectors)
        and set(old.rows.values_list("key", flat=True)) <= set(vectors.keys)
    )
