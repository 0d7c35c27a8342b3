"""An import's job: prepare all that its files hold out of sight, then show it in one transaction."""

import logging
import tempfile
from collections.abc import Sequence

from django.db import InterfaceError, OperationalError

from aggregation.readers import NeedsChoice
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports import cleanup, opening, originals, preview, saved_mappings, uploads
from crowdweb.imports.models import Import, Kind, State
from crowdweb.imports.opening import Opened, of_kind
from crowdweb.imports.pictures import stage as picturing
from crowdweb.imports.pictures.store import ADDS_TO, MADE_FOR
from crowdweb.imports.questions import about
from crowdweb.imports.report import Report
from crowdweb.imports.tables import definitions, features, metadata
from crowdweb.imports.tables.label_tables import LabelTables
from crowdweb.imports.votes import stage as votes
from crowdweb.imports.votes.destinations import Destinations
from crowdweb.runs.refreshing import changes
from crowdweb.runs.refreshing.models import Cause
from crowdweb.synsets.features import claims as feature_claims
from crowdweb.synsets.models import Synset
from crowdweb.votes import counting, model_workers, sources

log = logging.getLogger(__name__)
_COUNTS = ("votes", "dataset", "pictures", "labels", "definitions", "features", "metadata")


def run(context: JobContext) -> None:
    cleanup.clear(context)
    source = Import.objects.select_related("project", "created_by").get(pk=context.job.arguments["import"])
    try:
        _import(context, source)
    except (OperationalError, InterfaceError):
        raise  # The job is tried again, and needs its files.
    except (Exception, KeyboardInterrupt) as error:
        cleanup.clear(context)
        if isinstance(error, NeedsChoice) and context.job.arguments.get("asks"):
            preview.reopen(source, error)
        else:
            uploads.forget_files(source.uploads.all())
            _hide_if_empty(context, source)
        raise
    try:
        uploads.forget_files(source.uploads.all())
    except OSError:
        log.exception("The files of import %s stay until the next clean-up", source.pk)


def _hide_if_empty(context: JobContext, source: Import) -> None:
    """A synset that was made for pictures which then failed. Its name is free again."""
    if not source.changes.get(MADE_FOR):
        return
    others = source.project.imports.filter(
        job__status__in=PENDING, **{f"changes__{ADDS_TO}": source.changes[ADDS_TO]}
    )
    with context.atomic(cleaning_up=True):
        sources.lock_project(source.project_id)
        empty = Synset.objects.filter(pk=source.changes[ADDS_TO], snapshot__image_count=0, added_images=None)
        if not others.exclude(pk=source.pk).exists() and (synset := empty.first()):
            Synset.objects.filter(pk=synset.pk).update(snapshot=None, declared=False)
            changes.overtake(synset)
            context.row.update(next_url=source.get_absolute_url())


def _import(context: JobContext, source: Import) -> None:
    with context.atomic():
        source.source, source.needs_cleanup = source.source or source.project.sources.create(), True
        source.save(update_fields=["source", "needs_cleanup"])
    with opening.opened(source) as found, tempfile.TemporaryFile() as scratch:
        report, destinations = Report(scratch), Destinations(source.project, found)
        share = 0.2 if any(file.contents.pictures for file in found) else 0.95
        staged = _votes(context, source, found, destinations, report, share)
        links = picturing.prepare(
            context, source, found, staged, destinations.homes, report, share * bool(staged.counts)
        )
        original = originals.Staged(context, source, found, links, report)
        features.check(source, found, staged.counts, report)
        metadata.stage_tables(context, source, found, [one.synset for one in staged.counts], report)
        waiting = feature_claims.waiting_for(
            source.project, [(one.synset, one.snapshot) for one in staged.counts]
        )
        described = definitions.waiting_for(source)
        tables = LabelTables(found, staged, report)
        rows = [
            row
            for file in of_kind(found, Kind.DEFINITIONS)
            for row in definitions.read(file.upload.name, file.path)
        ]
        report.save_skipped(context.atomic, source)

        with counting.publishing(context, staged.counts) as changed:
            sources.go_live(source.vote_source, staged.confirmed)
            staged.save(source)
            original.save()
            features.hand_over(source, found, staged.counts, context.job.arguments.get("asks", False))
            for upload in (file.upload for file in found):
                upload.found = {"files": upload.found.get("files", [])}
                upload.save(update_fields=["kind", "file", "signature", "mapping", "found"])
            # Done from here on, so that its labels may use the names that its votes' files gave.
            Import.objects.filter(pk=source.pk).update(state=State.DONE)
            for home in destinations.homes.chosen:
                home.end()
            for table, matches in described:
                definitions.apply(table, matches)
            relabelled = tables.record(source)
            if rows:
                matches = definitions.match(rows, source.project.synsets.visible())
                report.parts["definitions"] = {"read": len(rows), "synsets": len(matches)}
                definitions.keep(source, rows)
                definitions.apply(source, matches)
            source.state, source.needs_cleanup, source.report = State.DONE, False, report.to_dict()
            source.save()
            feature_claims.save(waiting)
            jobs = changes.announce(
                source.project,
                [synset.pk for synset in (*changed, *relabelled)],
                user=source.created_by,
                cause=Cause.LABELS if relabelled else Cause.IMPORT,
            )
            for upload in (file.upload for file in found if "models" in file.upload.mapping):
                models = model_workers.named(source.vote_source, upload.mapping["models"], upload.name)
                jobs += model_workers.mark(source.project, models, True, user=source.created_by)
            context.finish_after(
                jobs + links.save(source.created_by), "Choosing the key images", **result_of(source)
            )


def result_of(source: Import) -> dict[str, object]:
    """What an import's job answers with."""
    parts = {name: source.report[name] for name in (*_COUNTS, "skipped", "notes") if name in source.report}
    return {"import": source.pk, **parts}


def _votes(
    context: JobContext,
    source: Import,
    found: Sequence[Opened],
    destinations: Destinations,
    report: Report,
    share: float,
) -> votes.Staged:
    if not (voting := of_kind(found, Kind.VOTES)):
        return votes.Staged()
    for file in voting:
        with about(file.upload):
            file.upload.signature = file.upload.signature or saved_mappings.signature(file)
            if context.job.arguments.get("recall"):
                file.upload.mapping, note = saved_mappings.remembered(file)
                report.notes += [note] if note else []
    report.notes += destinations.inherit_renames(found)
    return votes.stage(context, source, found, destinations, report, share)
