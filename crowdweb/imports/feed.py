"""Votes sent to the API. The request itself stores them, beside whatever import is running, and lists them as one."""

import hashlib
import tempfile
from contextlib import closing, nullcontext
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
from crowdweb.imports import saved_mappings
from crowdweb.imports.files import Opened
from crowdweb.imports.models import Import, State, Upload
from crowdweb.imports.pictures.links import for_images
from crowdweb.imports.report import Report
from crowdweb.imports.tables import definitions
from crowdweb.imports.votes.homes import Homes
from crowdweb.imports.votes.stage import check_addresses, describe_file, summary
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Backlog, Cause
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes import counting, ledger, repeats, sources
from crowdweb.votes.staging import Staging, gathered

KIND, LINK = "feed", "link-pictures"
NAME = "Votes from the API"
_TITLE = f"Import {NAME}"


def add(project: Project, table: bytes, mapping: dict[str, Any], *, user: User | None) -> Import:
    """Store a CSV of votes that each name their synset. The import's job is done once they are counted.

    As with a file, votes that cannot be used fail the job, and none is stored.
    """
    fields = {"project": project, "name": NAME, "created_by": user}
    upload = Upload(source=Import(**fields), name=NAME, sha256=hashlib.sha256(table).hexdigest())
    upload.mapping = readers.Mapping.from_dict(mapping).to_dict()
    try:
        with closing(Report()) as report:
            return _store(upload, _read(upload, table, report), report)
    except InputError as error:
        failed = {"status": Status.FAILED, "error": str(error), "finished": timezone.now()}
        with transaction.atomic():
            job = project.jobs.create(kind=KIND, title=_TITLE, created_by=user, **failed)
            return Import.objects.create(**fields, state=State.PENDING, job=job)


def _read(upload: Upload, table: bytes, report: Report) -> list[readers.Batch]:
    """The readers tidy keys and answers, so that a vote means the same here as in a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "votes"
        path.write_bytes(table)
        (reading,) = Opened(upload, path).readings(report.skip)
        batches = list(gathered(reading.batches(exact=True)))
    if not any(map(len, batches)):
        raise report.no_votes(NAME)
    report.parts["files"] = upload.found["files"] = [describe_file(reading, "")]
    report.notes += reading.notes
    return batches


@transaction.atomic
def _store(upload: Upload, batches: list[readers.Batch], report: Report) -> Import:
    source = upload.source
    project, user = source.project, source.created_by
    project.lock()
    source.source = own = project.sources.create()
    staging = Staging(own, nullcontext)
    home = Homes(project).choose(upload, NAME, NAME, batches[0])
    home.begin(staging, source)
    for batch in batches:
        staging.add(batch, NAME)
    check_addresses(upload, staging)
    synsets = sorted(set(staging.synsets.values()), key=lambda synset: synset.pk)
    counting.check_choices(synsets, own)

    rows, identity = ledger.beside(own)
    known, twins = repeats.already_known(rows, identity, own.pk, saved_mappings.same_file(upload).exists())
    for chunk in ledger.chunks(rows["id"][known]):
        chunk.delete()
    ours = rows["source"] == own.pk
    news = repeats.news(identity[~known], ours[~known])
    report.parts["votes"] = {"read": int(ours.sum()), **news, "known": int(ours.sum()) - sum(news.values())}
    report.list_synsets(synsets)
    sources.go_live(own, [twins] if len(twins) else [])
    bulk.update(Image, "location", staging.locations)
    home.end()

    source.state, source.report = State.DONE, report.to_dict()
    source.save()
    upload.save()
    source.synsets.add(*synsets)
    if any(synset.snapshot_id is None for synset in synsets):
        for table, matches in definitions.waiting_for(source):
            definitions.apply(table, matches)
    parts = changes.recount_many(project, [s.pk for s in synsets], user=user, cause=Cause.LIVE_VOTES)
    unlinked = {*np.setdiff1d(rows["image"][ours], rows["image"][~ours]).tolist(), *staging.locations}
    if unlinked and project.pictures.exists():
        parts.append(_link_later(upload, sorted(unlinked)))
    shown = {"step": "Counting the votes", "result": source.result, "next_url": source.get_absolute_url()}
    source.job = queueing.wait_for(KIND, project, _TITLE, parts, user=user, **shown)
    source.save(update_fields=["job"])
    report.save_skipped(nullcontext, source)
    return source


def _link_later(upload: Upload, image_ids: list[int]) -> Job:
    title, arguments = "Match pictures to new images", {"images": image_ids, "upload": upload.pk}
    project, user = upload.project, upload.source.created_by
    return queueing.enqueue(
        LINK, project, title, arguments, user=user, queue=Queue.INTERACTIVE, exclusive=True
    )


def link_pictures(context: JobContext) -> None:
    arguments = context.job.arguments
    shares = Upload.objects.filter(pk=arguments.get("upload"), mapping__on_clash="share").exists()
    links = for_images(context.job.project, arguments["images"], shares)
    with context.atomic():
        context.finish_after(links.save(context.job.created_by))


def complete_reports(jobs: list[Job]) -> None:
    """Once their votes are counted, give these jobs' imports the sizes of their synsets."""
    fed = Import.objects.filter(job__in=bulk.among(job.pk for job in jobs)).only("report").order_by("pk")
    ids = bulk.among({listed["id"] for source in fed for listed in source.report["synsets"]})
    left_out = dict(Backlog.objects.filter(pk__in=ids).values_list("pk", "left_out"))
    summaries = {
        synset.pk: summary(synset, synset.snapshot, left_out.get(synset.pk, {}))
        for synset in Synset.objects.filter(pk__in=ids).select_related("snapshot")
    }
    for source in fed:
        listed = [summaries.get(synset["id"], synset) for synset in source.report["synsets"]]
        # Not over the note of an undo that has come in between.
        done = Import.objects.filter(pk=source.pk, state=State.DONE)
        done.update(report=source.report | {"synsets": listed})
