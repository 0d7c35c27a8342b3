"""An import's job: prepare all that the file holds out of sight, then show it in one transaction."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from django.db import InterfaceError, OperationalError

from aggregation import InputError
from aggregation.pixels import archives
from aggregation.readers import NeedsChoice
from crowdweb.imports import (
    cleanup,
    definitions,
    files,
    labels,
    linking,
    pictures,
    saved_mappings,
    truth,
    votes,
)
from crowdweb.imports.models import Import, Kind, State
from crowdweb.imports.preview import check_mapping, holds_votes, question_in
from crowdweb.imports.report import LISTED, Report
from crowdweb.jobs.runner import JobContext
from crowdweb.synsets.models import Synset
from crowdweb.votes import changes, counting, sources
from crowdweb.votes.models import Cause

log = logging.getLogger(__name__)


@dataclass
class Prepared:
    """What an import has stored out of sight."""

    #: Called inside the last transaction, once the votes show. Gives the synsets whose expert labels it changed.
    publish: Callable[[], list[Synset]]
    staged: votes.Staged = field(default_factory=votes.Staged)
    links: linking.Links | None = None


def run(context: JobContext) -> None:
    cleanup.clear(context)
    source = Import.objects.select_related("project", "created_by").get(pk=context.job.arguments["import"])
    try:
        _import(context, source)
    except (OperationalError, InterfaceError):
        raise  # The job is tried again, and needs its upload.
    except (Exception, KeyboardInterrupt) as error:
        cleanup.clear(context)
        if isinstance(error, NeedsChoice) and context.job.arguments.get("asks"):
            Import.objects.filter(pk=source.pk).update(state=State.DRAFT, report=question_in(error))
        else:
            files.forget(source, "upload")
        raise
    try:
        files.forget(source, "upload")
    except OSError:
        log.exception("The upload of import %s stays until the next clean-up", source.pk)


def _import(context: JobContext, source: Import) -> None:
    check_mapping(source)
    with context.atomic():
        source.source, source.needs_cleanup = source.source or source.project.sources.create(), True
        source.save(update_fields=["source", "needs_cleanup"])
    with files.local(source) as path, tempfile.TemporaryFile() as scratch:
        report = Report(scratch)
        prepared = _PREPARE[source.kind](context, source, path, report)
        report.save_skipped(context.atomic, source)
    with counting.publishing(context, prepared.staged.counts) as changed:
        sources.go_live(source.vote_source, prepared.staged.confirmed)
        relabelled = prepared.publish()
        source.state, source.needs_cleanup, source.report = State.DONE, False, report.to_dict()
        source.save()
        jobs = changes.announce(
            source.project,
            [synset.pk for synset in (*changed, *relabelled)],
            user=source.created_by,
            cause=Cause.LABELS if relabelled else Cause.IMPORT,
        )
        jobs += prepared.links.save(source.created_by) if prepared.links else []
        context.finish_after(jobs, "Choosing the key images", **result_of(source))


def result_of(source: Import) -> dict[str, object]:
    """What an import's job answers with."""
    parts = {name: source.report[name] for name in (*_COUNTS, "skipped", "notes") if name in source.report}
    return {"import": source.pk, **parts}


def _votes_and_pictures(context: JobContext, source: Import, path: Path, report: Report) -> Prepared:
    staged, stored = votes.Staged(), pictures.Stored()
    with archives.opened(path, source.name) as contents:
        has_votes = source.kind == Kind.VOTES and holds_votes(source, path, contents)
        if not (has_votes or contents.pictures):
            raise InputError(f"{source.name}: There are no pictures in it.")
        share = (0.2 if contents.pictures else 0.95) if has_votes else 0
        if has_votes:
            source.signature = source.signature or saved_mappings.signature(source, path)
            if context.job.arguments.get("recall"):
                source.mapping, note = saved_mappings.remembered(source, path)
                report.notes += [note] if note else []
            staged = votes.stage(context, source, path, report, share)
        if contents.pictures:
            stored = pictures.store(context, source, contents.pictures, report, share)
    if not (has_votes or stored.paths):
        raise InputError(f"{source.name}: No picture can be used. {stored.fault}.")
    if not has_votes:
        source.kind = Kind.PICTURES
        if contents.others:
            report.notes.append(f"Files that are not pictures were passed over: {contents.others:,}.")
    links = linking.after_import(context, source, staged.counts, staged.locations, stored, report)
    described = definitions.waiting_for(source)

    def publish() -> list[Synset]:
        staged.save(source)
        for table, matches in described:
            definitions.apply(table, matches)
        synsets = {count.synset.pk: count.synset for count in staged.counts}
        answers = {synsets[pk]: found for pk, found in staged.truth.items()}
        trains = source.mapping.get("truth_use") == "train"
        return _record_truth(source, answers, trains, report) if answers else []

    return Prepared(publish, staged, links)


def _labels(context: JobContext, source: Import, path: Path, report: Report) -> Prepared:
    answers = labels.resolve(source, labels.read(source, path), report.skip)
    report.parts["synsets"] = [{"id": synset.pk, "name": synset.name} for synset in answers][:LISTED]
    report.parts["synset_count"] = len(answers)
    return Prepared(lambda: _record_truth(source, answers, source.kind == Kind.LABELS, report))


def _record_truth(
    source: Import, answers: dict[Synset, dict[int, int]], trains: bool, report: Report
) -> list[Synset]:
    """Gives the synsets whose expert labels changed."""
    revisions = {synset: synset.label_revision for synset in answers}
    new = sum(truth.record(source, synset, found, trains) for synset, found in answers.items())
    read = sum(map(len, answers.values()))
    report.parts["labels"] = {"read": read, "new": new, "known": read - new, "trains": trains}
    for synset, found in answers.items():
        offered = synset.snapshot.choice_index if synset.snapshot else {}
        if strange := {answer for answer in found.values() if answer > 0 and answer not in offered}:
            names = ", ".join(
                sorted(synset.choices.filter(pk__in=strange).values_list("name", flat=True))[:10]
            )
            report.notes.append(
                f"These true labels are not choices of {synset.name}, and go unused: {names}."
            )
    return [synset for synset, revision in revisions.items() if synset.label_revision != revision]


def _definitions(context: JobContext, source: Import, path: Path, report: Report) -> Prepared:
    rows = definitions.read(source, path)
    matches = definitions.match(rows, source.project.synsets.visible())
    report.parts["definitions"] = {"read": len(rows), "synsets": len(matches)}

    def publish() -> list[Synset]:
        definitions.keep(source, rows)
        definitions.apply(source, matches)
        return []

    return Prepared(publish)


_COUNTS = ("votes", "pictures", "labels", "definitions")
_PREPARE: dict[str, Callable[[JobContext, Import, Path, Report], Prepared]] = {
    Kind.VOTES: _votes_and_pictures,
    Kind.PICTURES: _votes_and_pictures,
    Kind.LABELS: _labels,
    Kind.TRUTH: _labels,
    Kind.DEFINITIONS: _definitions,
}
