"""The page's way in: several files become drafts, and each waits at its preview."""

from collections.abc import Sequence
from contextlib import suppress

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet

from aggregation import InputError, readers
from aggregation.pixels import archives
from aggregation.readers.reading import together
from crowdweb.accounts.models import User
from crowdweb.imports import files as stored
from crowdweb.imports import preview, saved_mappings, uploads
from crowdweb.imports.models import Import, Kind, State
from crowdweb.projects.models import Project


def receive(project: Project, files: Sequence[UploadedFile], kind: str, *, user: User) -> list[Import]:
    """Loose pictures become one import. Pictures need no preview, so they start at once."""
    loose = [file for file in files if file.file and archives.is_picture(file.name or "", file.file)]
    loose = loose if len(loose) > 1 else []
    sources: list[Import] = []
    with uploads.all_or_nothing(sources):
        for file in files:
            if file not in loose:
                sources.append(uploads.receive(project, file, {}, user=user, kind=kind))
        if loose:
            members = ((file.name or "", file.file) for file in loose if file.file)
            with uploads.bundle(f"{len(loose):,} pictures", members) as bundle:
                sources.append(uploads.receive(project, bundle, {}, user=user, kind=Kind.PICTURES))
        for source in sources:
            preview.refresh(source, first=True, on_page=True)
        _ask_if_one_worker([source for source in sources if source.report.get("workers") == 1][:2])
        for source in sources:
            if source.kind == Kind.PICTURES and preview.is_clear(source):
                preview.lend_pictures(source, sources)
                uploads.queue(source, user=user, asks=True)
    return sources


def _ask_if_one_worker(sources: list[Import]) -> None:
    """People who each ran a tool of their own all have the same name in it. No one file shows that."""
    if len(sources) < 2:
        return
    with stored.local(sources[0]) as one, stored.local(sources[1]) as other, suppress(InputError):
        opened = (
            readers.open_votes(path, name=s.name) for path, s in zip((one, other), sources, strict=True)
        )
        try:
            list(together(map(next, opened)))
        except readers.NeedsChoice as question:
            question.name = ""
            sources[0].report = preview.question_in(question)
            sources[0].save(update_fields=["report"])


def following(source: Import) -> QuerySet[Import]:
    """The drafts that the same person uploaded after this one."""
    drafts = source.project.imports.filter(state=State.DRAFT, created_by=source.created_by)
    return drafts.filter(pk__gt=source.pk).order_by("pk")


def alike(source: Import) -> QuerySet[Import]:
    return following(source).filter(kind=source.kind, signature=source.signature).exclude(signature="")


@transaction.atomic
def confirm(source: Import, user: User, with_alike: bool, together: bool) -> None:
    """The other files with its header may be read in the same way, and, as a choice of its own, join its synset."""
    shared = saved_mappings.how(source.mapping)
    if together and source.report.get("synset") and not source.report["mapping"].get("synset_column"):
        shared["synset"] = source.report["synset"]
    others = list(alike(source)) if with_alike else []
    uploads.queue(source, user=user, asks=True)
    for draft in others:
        draft.mapping = shared
        uploads.queue(draft, user=user, asks=True)
