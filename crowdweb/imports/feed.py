"""Votes sent to the API. The request itself stores them, beside whatever import is running, and lists them as one."""

import hashlib
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from django.db import transaction
from django.utils import timezone

from aggregation import InputError, readers
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import Job, Queue, Status
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import import_job, saved_mappings
from crowdweb.imports.models import Import, State, Upload
from crowdweb.imports.pictures import links as linking
from crowdweb.imports.report import LISTED, Report
from crowdweb.imports.tables import definitions
from crowdweb.imports.votes import stage as votes
from crowdweb.imports.votes.homes import Homes
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Backlog, Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import counting, ledger, repeats, sources
from crowdweb.votes.staging import Staging, gathered

KIND, LINK = "feed", "link-pictures"
NAME = "Votes from the API"


def add(project: Project, table: bytes, mapping: dict[str, Any], *, user: User | None) -> Import:
    """Store a CSV of votes that each name their synset. The import's job is done once they are counted.

    As with a file, votes that cannot be used fail the job, and none is stored.
    """
    fields = {"project": project, "name": NAME, "created_by": user}
    upload = Upload(name=NAME, sha256=hashlib.sha256(table).hexdigest())
    upload.mapping = readers.Mapping.from_dict(mapping).to_dict()
    try:
        with tempfile.TemporaryFile() as scratch:
            upload.source, report = Import(**fields), Report(scratch)
            _store(upload, _read(upload, table, report), report)
            return upload.source
    except InputError as error:
        with transaction.atomic():
            now = timezone.now()
            job = project.jobs.create(
                kind=KIND,
                title=f"Import {NAME}",
                status=Status.FAILED,
                error=str(error),
                finished=now,
                created_by=user,
            )
            return Import.objects.create(**fields, state=State.PENDING, job=job)


def _read(upload: Upload, table: bytes, report: Report) -> list[readers.Batch]:
    """The readers tidy keys and answers, so that a vote means the same here as in a file."""
    mapping, limits = readers.Mapping.from_dict(upload.mapping), readers.Limits.from_environment()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes"
        path.write_bytes(table)
        (reading,) = readers.open_votes(path, mapping, name=NAME, limits=limits, on_skip=report.skip)
        batches = list(gathered(reading.batches(exact=True)))
    if not any(map(len, batches)):
        raise votes.none_read(NAME, report)
    report.parts["files"] = upload.found["files"] = [votes.describe_file(reading, "")]
    report.notes += reading.notes
    return batches


@transaction.atomic
def _store(upload: Upload, batches: list[readers.Batch], report: Report) -> None:
    source = upload.source
    project, user = source.project, source.created_by
    sources.lock_project(project.pk)
    source.source = own = project.sources.create()
    staging = Staging(own, nullcontext)
    home = Homes(project).choose(upload, NAME, NAME, batches[0])
    home.begin(staging, source)
    for batch in batches:
        staging.add(batch, NAME)
    votes.check_addresses(upload, staging)
    synsets = sorted(set(staging.synsets.values()), key=lambda synset: synset.pk)
    counting.check_choices(synsets, own)

    rows, identity = ledger.beside(own)
    known, twins = repeats.already_known(rows, identity, own.pk, saved_mappings.same_file(upload).exists())
    if known.any():
        ledger.drop_repeats(rows["id"][known])
    ours = rows["source"] == own.pk
    news = repeats.news(identity[~known], ours[~known])
    report.parts["votes"] = {"read": int(ours.sum()), **news, "known": int(ours.sum()) - sum(news.values())}
    report.parts["synset_count"] = len(synsets)
    report.parts["synsets"] = [{"id": synset.pk, "name": synset.name} for synset in synsets[:LISTED]]
    sources.go_live(own, [twins] if len(twins) else [])
    bulk.update(Image, "location", staging.locations)
    home.end()

    source.state, source.report = State.DONE, report.to_dict()
    source.save()
    upload.source = source
    upload.save()
    source.synsets.add(*synsets)
    if any(synset.snapshot_id is None for synset in synsets):
        for table, matches in definitions.waiting_for(source):
            definitions.apply(table, matches)
    parts = changes.recount_many(project, [s.pk for s in synsets], user=user, cause=Cause.LIVE_VOTES)
    parts += _link_later(
        source, {*np.setdiff1d(rows["image"][ours], rows["image"][~ours]), *staging.locations}
    )
    source.job = queueing.wait_for(
        KIND,
        project,
        f"Import {NAME}",
        parts,
        user=user,
        step="Counting the votes",
        result=import_job.result_of(source),
        next_url=source.get_absolute_url(),
    )
    source.save(update_fields=["job"])
    report.save_skipped(nullcontext, source)


def _link_later(source: Import, image_ids: set[int]) -> list[Job]:
    if not (image_ids and source.project.pictures.exists()):
        return []
    arguments = {"images": sorted(map(int, image_ids)), "upload": source.uploads.get().pk}
    title, user = "Match pictures to new images", source.created_by
    return [
        queueing.enqueue(
            LINK, source.project, title, arguments, user=user, queue=Queue.INTERACTIVE, exclusive=True
        )
    ]


def link_pictures(context: JobContext) -> None:
    arguments = context.job.arguments
    upload = Upload.objects.filter(pk=arguments.get("upload")).first()
    shares = bool(upload and upload.mapping.get("on_clash") == "share")
    links = linking.for_images(context.job.project, arguments["images"], shares)
    with context.atomic():
        context.finish_after(links.save(context.job.created_by))


def complete_reports(jobs: list[Job]) -> None:
    """Once their votes are counted, give these jobs' imports the sizes of their synsets."""
    fed = list(
        Import.objects.filter(job__in=bulk.among(job.pk for job in jobs)).only("report").order_by("pk")
    )
    ids = bulk.among({listed["id"] for source in fed for listed in source.report["synsets"]})
    left_out = dict(Backlog.objects.filter(pk__in=ids).values_list("pk", "left_out"))
    summaries = {
        synset.pk: votes.summary(synset, synset.snapshot, left_out.get(synset.pk, {}))
        for synset in Synset.objects.filter(pk__in=ids).select_related("snapshot")
    }
    for source in fed:
        listed = [summaries.get(synset["id"], synset) for synset in source.report["synsets"]]
        # Not over the note of an undo that has come in between.
        Import.objects.filter(pk=source.pk, state=State.DONE).update(
            report=source.report | {"synsets": listed}
        )
