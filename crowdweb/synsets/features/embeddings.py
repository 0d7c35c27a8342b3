"""Embedding a project's pictures.

The work is a group of short jobs. Each part takes the next few pictures, and queues the part after it before it
begins. So idle Celery workers join in, and yet only one part ever waits ahead of other work. Pictures go in the
order of their digests, which is a random one, so that those embedded so far are a fair sample to begin labelling.
"""

from functools import partial
from typing import Any

import numpy as np
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.urls import reverse
from django.utils import timezone

from aggregation import InputError, pixels
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Status
from crowdweb.core.jobs.runner import JobContext
from crowdweb.runs import scheduler
from crowdweb.synsets.features import coverage
from crowdweb.synsets.features.coverage import EMBED
from crowdweb.synsets.features.models import EMBEDDING_DTYPE, Embedding, Kind, VectorSet
from crowdweb.synsets.models import Image, Picture

#: A part has this many of the encoder's batches, which is some seconds' work.
BATCHES = 16
#: The most unreadable pictures that a job's result lists.
_LISTED = 1000
#: Synsets with no votes, the newest few, are run once this many pictures are embedded, and whenever that doubles.
_FIRST_LOOK, _EARLY_SYNSETS = 32, 3


@transaction.atomic
def turn_on(project: Project, *, user: User | None, keep_model: bool = False) -> Job:
    """Embed the pictures, and from then on every new one. Those that could not be read are tried again.

    The model is the one that the operator names today, unless the project has another and is to `keep_model`.
    """
    pictures, _ = _locked(project.pk).update_or_create(
        project=project, kind=Kind.PICTURES, defaults={"created": timezone.now(), "created_by": user}
    )
    project.embeddings.exclude(fault="").delete()
    return _queue(pictures, user, anew=not keep_model)


@transaction.atomic
def expect_pictures(project: Project, *, user: User | None) -> None:
    """Turn embedding on ahead of an upload, with no job that the upload would have to wait behind."""
    pictures, _ = _locked(project.pk).get_or_create(
        project=project, kind=Kind.PICTURES, defaults={"created_by": user}
    )
    if not pictures.active:
        _locked(project.pk).update(active=True)
        if shown(project).exists():
            _queue(pictures, user)


@transaction.atomic
def turn_off(pictures: VectorSet, *, user: User | None) -> Job:
    """The embeddings are kept, so turning it on again costs nothing."""
    if pictures.job and pictures.job.pending:
        queueing.cancel(pictures.job)
    _locked(pictures.project_id).update(active=False, job=None)
    return coverage.queue(pictures.project, user=user)


@transaction.atomic(savepoint=False)
def follow(project: Project, user: User | None) -> None:
    """Call this in the transaction that changes which picture an image has."""
    if pictures := _locked(project.pk).filter(active=True).first():
        _queue(pictures, user)


def publish_stopped() -> None:
    """For the sweep: runs use what a cancelled or failed job has embedded, so earlier ones must go stale."""
    since = Job.objects.filter(
        project=OuterRef("project"), kind=coverage.PUBLISH, created__gte=OuterRef("job__finished")
    )
    stopped = VectorSet.objects.filter(kind=Kind.PICTURES, active=True, job__status=Status.FAILED)
    for pictures in stopped.filter(~Exists(since)):
        coverage.queue(pictures.project, user=None)


def shown(project: Project) -> QuerySet[Picture]:
    """The pictures that an image has. The others wait for one, and their files may not be written yet."""
    return Picture.objects.filter(Exists(Image.objects.filter(picture=OuterRef("pk"))), project=project)


def missing(project: Project, model: str) -> QuerySet[Picture]:
    return shown(project).filter(~Exists(_embedding(project, model)))


def unreadable(project: Project, model: str) -> QuerySet[Any]:
    """Each one's `path` and `fault`."""
    faults = _embedding(project, model).exclude(fault="")
    found = shown(project).filter(sha256__in=project.embeddings.exclude(fault="").values("sha256"))
    found = found.filter(Exists(faults)).annotate(fault=faults.values("fault"))
    return found.order_by("pk").values("path", "fault")


def _embedding(project: Project, model: str) -> QuerySet[Embedding]:
    return Embedding.objects.filter(sha256=OuterRef("sha256"), model=model, project=project)


def _locked(project_id: int) -> QuerySet[VectorSet]:
    return VectorSet.objects.select_for_update(no_key=True).filter(project=project_id, kind=Kind.PICTURES)


def _queue(pictures: VectorSet, user: User | None, anew: bool = False) -> Job:
    """A group that is still embedding will do, as its last part looks for new pictures under the same lock."""
    if pictures.job and not pictures.job.cancelled and _is_embedding(pictures.job):
        return pictures.job
    project = pictures.project
    page = reverse("features", args=[project.pk])
    first = _part(project, "", user, anew)
    job = queueing.group(project, "Embed the pictures", [first], user=user, next_url=page)
    Job.objects.filter(pk=job.pk).update(arguments={"own_progress": True}, step="")
    pictures.job = job
    pictures.save(update_fields=["job"])
    return job


def _is_embedding(group: Job) -> bool:
    return group.parts.filter(kind=EMBED, status__in=PENDING).exists()


def _part(project: Project, after: str, user: User | None, anew: bool = False) -> Job:
    """For the next pictures whose digest is above `after`. With `anew`, it moves the project to today's model."""
    return queueing.enqueue(EMBED, project, "Embed some pictures", {"after": after, "anew": anew}, user=user)


def run_part(context: JobContext) -> None:
    project, group = context.job.project, context.job.groups.get()
    if group.cancelled:  # While this part was being queued.
        raise InputError(queueing.CANCELLED)
    kept = project.vector_sets.get(kind=Kind.PICTURES).name
    stays = kept and not context.job.arguments.get("anew")
    model = kept if stays else pixels.model_identity(settings.FEATURES_MODEL)
    if not context.job.arguments["after"]:
        _report(group, step="Loading the model")
    # Before anything is turned on or queued: a model that cannot be loaded must fail one job, not a thousand.
    network = pixels.load_encoder(source_of(model))
    files = _take(context, group, model, network)
    elsewhere = Embedding.objects.filter(sha256__in=list(files), model=model, fault="")
    made = [
        Embedding(project=project, sha256=sha, model=model, vector=bytes(vector))
        for sha, vector in dict(elsewhere.values_list("sha256", "vector")).items()
    ]
    new = {sha: files[sha] for sha in sorted(files.keys() - {one.sha256 for one in made})}
    outcomes = network.encode((partial(_read, name) for name in new.values()), settings.MAX_IMAGE_PIXELS)
    for number, (sha, outcome) in enumerate(zip(new, outcomes, strict=True), 1):
        made.append(Embedding(project=project, sha256=sha, model=model, **_columns(outcome)))
        if number % network.batch_size == 0:
            _save(context, group, made)
    _save(context, group, made)
    _finish(context, group, model)


def source_of(identity: str) -> str:
    """What to load for the embeddings that are kept under this name, which the operator chose at some time."""
    if identity == pixels.model_identity(settings.FEATURES_MODEL):
        return settings.FEATURES_MODEL
    if "/" in identity:  # A name on the hub. A folder's identity has none.
        return identity.partition("@")[0]
    raise InputError(
        f"This project's pictures were embedded with {identity}, a folder that the server no longer names. "
        "Embed them anew, with the server's model."
    )


def _take(context: JobContext, group: Job, model: str, network: pixels.Encoder) -> dict[str, str]:
    """This part's share, as content → stored file. A second attempt has the same share, less what is done."""
    project, arguments, size = context.job.project, context.job.arguments, BATCHES * network.batch_size
    left = missing(project, model).filter(sha256__gt=arguments["after"]).order_by("sha256")
    if "until" not in arguments:
        digests = list(left.values_list("sha256", flat=True)[: size + 1])
        total = None if arguments["after"] else left.values("sha256").distinct().count()
        arguments["until"] = max(digests[:size], default="")
        with context.atomic():
            if not _locked(project.pk).filter(job=group).update(active=True, name=model, width=network.width):
                raise InputError(queueing.CANCELLED)
            if total is not None:
                _report(group, arguments={"own_progress": True, "done": 0, "total": total})
            context.row.update(arguments=arguments)
            if len(digests) > size:
                group.parts.add(_part(project, arguments["until"], context.job.created_by))
    return dict(left.filter(sha256__lte=arguments["until"]).values_list("sha256", "file"))


def _read(name: str) -> bytes:
    try:
        with default_storage.open(name) as file:
            return file.read()
    except FileNotFoundError:
        raise InputError("missing from the file store") from None


def _columns(outcome: pixels.Vector | InputError) -> dict[str, Any]:
    if isinstance(outcome, InputError):
        return {"vector": b"", "fault": str(outcome)}
    most = np.finfo(EMBEDDING_DTYPE).max
    return {"vector": outcome.clip(-most, most).astype(EMBEDDING_DTYPE).tobytes()}


def _save(context: JobContext, group: Job, made: list[Embedding]) -> None:
    if not made:
        return
    with context.atomic():
        row = Job.objects.select_for_update(no_key=True).filter(pk=group.pk)
        counts = row.values_list("arguments", flat=True).get()
        Embedding.objects.bulk_create(made, ignore_conflicts=True)
        done = counts["done"] = counts["done"] + len(made)
        total = max(done, counts["total"])
        _report(group, arguments=counts, progress=0.99 * done / total, step=f"Picture {done:,} of {total:,}")
    if _FIRST_LOOK <= done < total and done.bit_length() > (done - len(made)).bit_length():
        _run_early(context)
    made.clear()


def _run_early(context: JobContext) -> None:
    """Somebody with no crowd is waiting to see their pictures sorted."""
    synsets = context.job.project.synsets.visible()
    unvoted = synsets.filter(snapshot__vote_count=0, snapshot__image_count__gt=0)
    for synset in unvoted.order_by("-pk")[:_EARLY_SYNSETS]:
        if synset.current.solo:
            with context.atomic():
                scheduler.start(synset, user=None, interim=True)


def _finish(context: JobContext, group: Job, model: str) -> None:
    project, user = context.job.project, context.job.created_by
    with context.atomic():
        _locked(project.pk).get()
        context.finish()
        if _is_embedding(group):
            return
        if missing(project, model).exists() and not group.parts.exclude(error="").exists():
            group.parts.add(_part(project, "", user))
            return
        skipped = unreadable(project, model)
        result = {"model": model, "pictures": shown(project).count(), "unreadable": skipped.count()}
        _report(group, result=result | {"skipped": list(skipped[:_LISTED])}, step="Updating the synsets")
        group.parts.add(coverage.queue(project, user=user))


def _report(group: Job, **fields: Any) -> None:
    Job.objects.filter(pk=group.pk, status__in=PENDING).update(**fields)
