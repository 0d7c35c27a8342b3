"""Deleting what was added by mistake: a synset, some of its images, or pictures. Releases keep theirs.

These are exclusive jobs, so that no import is matching pictures or counting meanwhile.
"""

import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from aggregation import InputError
from aggregation.readers import quoted
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting.models import Collection, Example, State
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job
from crowdweb.core.jobs.runner import JobContext
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts import verdicts
from crowdweb.experts.models import ExpertLabel
from crowdweb.imports import erasure, originals
from crowdweb.imports.models import HeldPicture, Original, Upload
from crowdweb.imports.pictures.links import after_deleting
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk, images
from crowdweb.synsets.editing import project_deletion
from crowdweb.synsets.features.models import Kind
from crowdweb.synsets.models import Arrays, Block, Image, ImageSet, Synset, key_digest
from crowdweb.votes import ledger

SYNSET, IMAGES, PICTURES = "delete-synset", "remove-images", "delete-pictures"
_COUNTING = "Counting the images"


def start_synset(synset: Synset, confirmation: str, *, user: User | None) -> Job:
    if confirmation.split() != synset.name.split():
        raise InputError("That is not the synset's name, so nothing was deleted.")
    synset.check_no_tag()
    _check_not_collected(synset)
    title, back = f"Delete {synset}", synset.project.get_absolute_url()
    return _start(SYNSET, synset.project, title, {"synset": synset.pk}, user, back)


def _check_not_collected(synset: Synset) -> None:
    """Workers may be in the middle of its tasks, and are owed their completion code."""
    if collection := Collection.objects.filter(parts__synset=synset).exclude(state=State.DONE).first():
        raise InputError(
            f"The collection {quoted(collection)} still asks for this synset's votes. End it first."
        )


def start_images(synset: Synset, image_ids: Sequence[int], *, user: User | None, next_url: str = "") -> Job:
    synset.check_no_tag()
    ids = _members(synset, image_ids)
    title = f"Remove {counted(len(ids), 'image')} from {synset}"
    return _start(IMAGES, synset.project, title, {"synset": synset.pk, "images": ids}, user, next_url)


def start_pictures_of(
    synset: Synset, image_ids: Sequence[int], *, user: User | None, next_url: str = ""
) -> Job:
    """Delete the stored pictures that these images show in the synset."""
    shown = synset.images_by_id(_members(synset, image_ids)).values()
    if not (ids := sorted({image.picture_id for image in shown if image.picture_id})):
        raise InputError("None of those images has an uploaded picture.")
    return start_pictures(synset.project, ids, user=user, next_url=next_url, image_set=synset.image_set_id)


def start_pictures(
    project: Project, ids: list[int], *, user: User | None, next_url: str = "", image_set: int | None = None
) -> Job:
    """With an `image_set`, other sets that show them keep them."""
    arguments = {"pictures": ids, "image_set": image_set}
    return _start(PICTURES, project, f"Delete {counted(len(ids), 'picture')}", arguments, user, next_url)


def _members(synset: Synset, image_ids: Sequence[int]) -> list[int]:
    if not image_ids:
        raise InputError("Tick at least one image.")
    if not (ids := np.unique(np.compress(synset.current.image_rows(image_ids) >= 0, image_ids)).tolist()):
        raise InputError("Those images have been removed already.")
    return ids


def _start(
    kind: str, project: Project, title: str, arguments: dict[str, Any], user: User | None, next_url: str
) -> Job:
    return queueing.enqueue(kind, project, title, arguments, user=user, exclusive=True, next_url=next_url)


def delete_synset(context: JobContext) -> None:
    arguments = context.job.arguments
    if synset := Synset.objects.filter(pk=arguments["synset"]).first():
        _hide(context, synset)
        arguments["image_set"] = synset.image_set_id
        for one in (*synset.tags.all(), synset):
            _delete(context, one)
    context.delete_all(Block.objects.filter(arrays__in=bulk.among(arguments.get("arrays", []))), 500)
    context.delete_all(Arrays.objects.filter(pk__in=bulk.among(arguments.get("arrays", []))), 500)
    originals.forget_unused(Original.objects.filter(upload__source__project=context.job.project))
    context.delete_all(context.job.project.collections.filter(parts=None), 1)
    if image_set := ImageSet.objects.filter(pk=arguments.get("image_set"), synsets=None).first():
        _discard(context, _held_for(image_set))
        context.delete_all(Arrays.objects.filter(pk__in=image_set.metadata.values("arrays")), 10)
        project_deletion.delete_rows(context, image_set.images.all())
        context.delete_all(ImageSet.objects.filter(pk=image_set.pk, synsets=None))
    context.finish_anyway()


def _delete(context: JobContext, synset: Synset) -> None:
    arguments = context.job.arguments
    if heir := synset.image_set.synsets.exclude(pk=synset.pk).order_by("pk").first():
        synset.vector_sets.filter(kind=Kind.FEATURES).update(synset=heir)
    # A release outlives its synsets, and so do its audits' marks.
    synset.expert_labels.filter(drawn__part__isnull=False).update(synset=None, image=None, choice=None)
    tables = list(project_deletion.tables_of(Synset))
    # Rows do not take their arrays with them. The job notes those first, for another attempt to find.
    arguments["arrays"] = sorted({*arguments.get("arrays", []), *_arrays_of(synset, tables)})
    context.row.update(arguments=arguments)
    for model, path in tables:
        project_deletion.delete_rows(context, model._base_manager.filter(**{path: synset}))
    with context.atomic(cleaning_up=True):
        ledger.delete_votes(synset)  # Those that a collection took meanwhile.
        synset.delete()


def _held_for(image_set: ImageSet) -> QuerySet[HeldPicture]:
    """Pictures that were uploaded alone wait for votes again. Those that came with the votes do not."""
    came = Upload.objects.filter(held__image_set=image_set, source__kind__in=("votes", "dataset"))
    elsewhere = HeldPicture.objects.filter(upload=OuterRef("upload"), image_set__isnull=False)
    alone = ~Exists(elsewhere.exclude(image_set=image_set))
    shown = Exists(elsewhere.filter(picture=OuterRef("picture"), image_set=image_set))
    offers = Q(alone | shown, image_set=None, upload__in=came.values("pk"))
    return HeldPicture.objects.filter(Q(image_set=image_set) | offers)


def _hide(context: JobContext, synset: Synset) -> None:
    """Under a key that no vote gives, so that votes which still name it start a new synset."""
    key = f"deleted {uuid.uuid4()}"
    with context.atomic(cleaning_up=synset.snapshot_id is None):
        context.job.project.lock()
        _check_not_collected(synset)
        Synset.objects.filter(pk=synset.pk).update(
            key=key, name=key, digest=key_digest(key), snapshot=None, declared=False
        )
        synset.tags.update(snapshot=None, declared=False)
        changes.overtake(synset)


def _arrays_of(synset: Synset, tables: list[tuple[type[models.Model], str]]) -> set[int]:
    found = set()
    for model, path in tables:
        for field in model._meta.fields:
            if field.one_to_one and field.related_model is Arrays:
                found |= set(model._base_manager.filter(**{path: synset}).values_list(field.name, flat=True))
    return found - {None}


def remove_images(context: JobContext) -> None:
    """The `Image` rows stay, because other synsets and earlier runs have them too."""
    ids = context.job.arguments["images"]
    synset = Synset.objects.visible().filter(pk=context.job.arguments["synset"]).first()
    if synset is None:
        return
    context.progress(0, "Removing the images")
    members = images.by_synset(synset.image_set.synsets.all())
    staying = np.concatenate([np.setdiff1d(members.pop(synset, ids), ids), *members.values()])
    shown = Image.objects.exclude(picture=None).values("picture__path")
    # Earlier versions of a picture too, or they would wait for the image's return. One that was uploaded for no
    # synset waits for other votes.
    held = synset.image_set.held.filter(picture__path__in=shown.filter(pk__in=bulk.among(ids)))
    _discard(context, held.exclude(picture__path__in=shown.filter(pk__in=bulk.among(staying))))
    with context.atomic(cleaning_up=True):
        synset.lock()
        synset.added_images.filter(image__in=bulk.among(ids)).delete()
        Image.objects.filter(pk__in=bulk.among(np.setdiff1d(ids, staying))).update(picture=None)
        Example.objects.filter(part__synset=synset, image__in=bulk.among(ids)).delete()
        said = ExpertLabel.objects.filter(Q(synset=synset) | Q(synset__question=synset), undone=None)
        said.filter(image__in=bulk.among(ids)).update(undone=timezone.now())
        verdicts.refresh(synset, ids)
        ledger.delete_votes(synset, ids)
        context.finish_anyway([changes.recount(synset, user=context.job.created_by)], _COUNTING)


def delete_pictures(context: JobContext) -> None:
    """An image gets back the picture that this one replaced. One that was added as this picture goes with it."""
    project, arguments = context.job.project, context.job.arguments
    pictures = project.pictures.filter(pk__in=bulk.among(arguments["pictures"]))
    held = HeldPicture.objects.filter(picture__in=pictures)
    if arguments.get("image_set"):
        held = held.filter(Q(image_set=arguments["image_set"]) | Q(image_set=None))
    with context.atomic():
        held.delete()
    showing = Image.objects.filter(picture__in=pictures).values_list("image_set", flat=True).distinct()
    links = after_deleting(project, showing)
    with context.atomic(cleaning_up=True):
        jobs = links.save(context.job.created_by)
    _delete_unheld(context, arguments["pictures"])
    context.finish_anyway(jobs, _COUNTING)


def _discard(context: JobContext, held: QuerySet[HeldPicture]) -> None:
    """The job notes the pictures first, for another attempt to find."""
    arguments = context.job.arguments
    arguments["pictures"] = sorted({*arguments.get("pictures", []), *held.values_list("picture", flat=True)})
    context.row.update(arguments=arguments)
    context.delete_all(HeldPicture.objects.filter(pk__in=bulk.among(held.values_list("pk", flat=True))))
    _delete_unheld(context, arguments["pictures"])


def _delete_unheld(context: JobContext, ids: Sequence[int]) -> None:
    """A picture that no import holds is never linked again. It stays only for a release that shows it."""
    erasure.erase(context, ids)
    held = HeldPicture.objects.filter(picture=OuterRef("pk"))
    pictures = context.job.project.pictures.filter(~Exists(held), pk__in=bulk.among(ids), kept=None)
    project_deletion.delete_rows(context, pictures)
