"""The page's way in: several files become drafts, and each waits at its preview."""

from collections.abc import Sequence

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import QuerySet

from crowdweb.accounts.models import User
from crowdweb.imports import archives, preview, uploads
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
            preview.refresh(source, first=True)
        for source in sources:
            if source.kind == Kind.PICTURES and preview.is_clear(source):
                preview.lend_pictures(source, sources)
                uploads.queue(source, user=user)
    return sources


def following(source: Import) -> QuerySet[Import]:
    """The drafts that the same person uploaded after this one."""
    drafts = source.project.imports.filter(state=State.DRAFT, created_by=source.created_by)
    return drafts.filter(pk__gt=source.pk).order_by("pk")


def alike(source: Import) -> QuerySet[Import]:
    return following(source).filter(kind=source.kind, signature=source.signature).exclude(signature="")


@transaction.atomic
def confirm(source: Import, *, user: User, with_alike: bool) -> None:
    for draft in [source, *(alike(source) if with_alike else [])]:
        draft.mapping = source.mapping
        uploads.queue(draft, user=user, asks=True)
