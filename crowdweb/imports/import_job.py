"""An import's job: prepare all that its files hold out of sight, then show it in one transaction."""

import logging
from contextlib import closing

from django.db import InterfaceError, OperationalError

from aggregation.readers import NeedsChoice
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import cleanup, preview, uploads
from crowdweb.imports.files import Files
from crowdweb.imports.models import ADDS_TO, MADE_FOR, Import, Kind, State
from crowdweb.imports.originals import StagedOriginal
from crowdweb.imports.pictures.stage import stage_pictures
from crowdweb.imports.report import Report
from crowdweb.imports.tables import definitions, features, metadata
from crowdweb.imports.tables.labels import StagedLabels
from crowdweb.imports.votes.stage import StagedVotes
from crowdweb.imports.work import Work
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets.features import claims as feature_claims
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting, model_workers

log = logging.getLogger(__name__)


def run(context: JobContext) -> None:
    cleanup.clear(context)
    source = Import.objects.select_related("project", "created_by").get(pk=context.job.arguments["import"])
    files = Files(source)
    try:
        with context.atomic():
            source.source, source.needs_cleanup = source.source or source.project.sources.create(), True
            source.save(update_fields=["source", "needs_cleanup"])
        with files.open(), closing(Report()) as report:
            _import(Work(context, source, files, report))
    except (OperationalError, InterfaceError):
        raise  # The job is tried again, and needs its files.
    except (Exception, KeyboardInterrupt) as error:
        cleanup.clear(context)
        if isinstance(error, NeedsChoice) and context.job.arguments.get("asks"):
            preview.reopen(files, error)
        else:
            uploads.forget_files(source.uploads.all())
            if source.changes.get(MADE_FOR):
                _hide_if_empty(context, source)
        raise
    try:
        uploads.forget_files(source.uploads.all())
    except OSError:
        log.exception("The files of import %s stay until the next clean-up", source.pk)


def _hide_if_empty(context: JobContext, source: Import) -> None:
    """A synset that was made for pictures which then failed. Its name is free again."""
    pk = source.changes[ADDS_TO]
    others = source.project.imports.filter(job__status__in=PENDING, changes__adds_to=pk).exclude(pk=source.pk)
    with context.atomic(cleaning_up=True):
        source.project.lock()
        empty = Synset.objects.filter(pk=pk, snapshot__image_count=0, added_images=None)
        if not others.exists() and (synset := empty.first()):
            Synset.objects.filter(pk=pk).update(snapshot=None, declared=False)
            changes.overtake(synset)
            context.row.update(next_url=source.get_absolute_url())


def _import(work: Work) -> None:
    context, source, files, report = work.context, work.source, work.files, work.report
    project, user = source.project, source.created_by
    votes, progress = StagedVotes(work), 0.0
    if files.holding(Kind.VOTES):
        progress = 0.2 if files.holding(Kind.PICTURES) else 0.95
        votes.stage(progress)
    links = stage_pictures(work, votes, progress)
    datasets = [(file.upload, file.dataset) for file in files.opened if file.dataset]
    originals = [StagedOriginal(work, upload, dataset, links) for upload, dataset in datasets]
    features.check(work)
    metadata.stage_tables(work)
    coming = [(count.synset, count.snapshot) for count in work.counts]
    waiting_features = feature_claims.waiting_for(project, coming)
    waiting_definitions = definitions.waiting_for(source)
    labels, new_definitions = StagedLabels(work), definitions.read(files)
    report.save_skipped(context.atomic, source)

    with counting.publishing(context, work.counts) as changed:
        votes.save()
        for original in originals:
            original.save()
        features.hand_over(work)
        for upload in files.uploads:
            upload.found = {"files": upload.found.get("files", [])}
            upload.save(update_fields=["kind", "file", "signature", "mapping", "found"])
        # Done from here on, so that its labels may use the names that its votes' files gave.
        Import.objects.filter(pk=source.pk).update(state=State.DONE)
        for table, matches in waiting_definitions:
            definitions.apply(table, matches)
        relabelled = labels.save(votes)
        if new_definitions:
            report.parts["definitions"] = definitions.save(source, new_definitions)
        source.state, source.needs_cleanup, source.report = State.DONE, False, report.to_dict()
        source.save()
        feature_claims.save(waiting_features)
        cause = Cause.LABELS if relabelled else Cause.IMPORT
        jobs = changes.announce(project, [one.pk for one in (*changed, *relabelled)], user=user, cause=cause)
        for upload in files.uploads:
            if names := upload.mapping.get("models"):
                models = model_workers.named(source.vote_source, names, upload.name)
                jobs += model_workers.mark(project, models, True, user=user)
        context.finish_after(jobs + links.save(user), "Choosing the key images", **source.result)
