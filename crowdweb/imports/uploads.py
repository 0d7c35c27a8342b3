"""Taking in an uploaded file and queueing its import."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from shutil import copyfileobj
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DatabaseError, transaction

from aggregation.pixels.archives import printable
from aggregation.readers import Mapping
from crowdweb.accounts.models import User
from crowdweb.imports import files
from crowdweb.imports.models import Import, Kind, State
from crowdweb.jobs import queueing
from crowdweb.projects.models import Project
from crowdweb.web.files import check_size, new_name


def start(
    project: Project,
    file: File,
    mapping: dict[str, Any],
    *,
    user: User | None,
    kind: str = Kind.VOTES,
    reuse_mapping: bool = True,
) -> Import:
    """Import a file with no preview. With `reuse_mapping`, an empty mapping gives way to its header's last one."""
    source = receive(project, file, mapping, user=user, kind=kind)
    with all_or_nothing([source]):
        queue(source, user=user, reuse_mapping=reuse_mapping)
    return source


def receive(project: Project, file: File, mapping: dict[str, Any], *, user: User | None, kind: str) -> Import:
    """Store a file as a draft."""
    name = printable(file.name or "upload")
    check_size(name, file.size)
    content = hashlib.sha256()
    for chunk in file.chunks():
        content.update(chunk)
    stored = new_name("uploads", project.pk)
    source = Import(project=project, kind=kind, name=name, upload=stored, created_by=user)
    source.sha256, source.mapping = content.hexdigest(), Mapping.from_dict(mapping).to_dict()
    with all_or_nothing([source]):
        source.save()
        file.seek(0)
        default_storage.save(stored, file)
    return source


@transaction.atomic
def queue(source: Import, *, user: User | None, reuse_mapping: bool = False, asks: bool = False) -> None:
    """Start a draft's import, once however often it is asked. With `asks`, a question leads back to the preview."""
    draft = Import.objects.filter(pk=source.pk, state=State.DRAFT)
    if draft.update(
        state=State.PENDING, kind=source.kind, mapping=source.mapping, report={}, created_by=user
    ):
        job = queueing.enqueue(
            "import",
            source.project,
            f"Import {source.name}",
            {"import": source.pk, "recall": reuse_mapping, "asks": asks},
            user=user,
            exclusive=True,
            next_url=source.get_absolute_url(),
        )
        Import.objects.filter(pk=source.pk).update(job=job)
    source.refresh_from_db()


@transaction.atomic
def discard(source: Import) -> None:
    """Delete a draft."""
    if draft := Import.objects.select_for_update().filter(pk=source.pk, state=State.DRAFT).first():
        files.forget(draft, "upload")
        draft.delete()


@contextmanager
def all_or_nothing(drafts: list[Import]) -> Iterator[None]:
    """On a failure, such as a full disk, leave nothing of the drafts that the list then holds."""
    try:
        yield
    except BaseException:
        for draft in drafts:
            with suppress(OSError, DatabaseError):  # Else it goes with the old drafts.
                discard(draft)
        raise


@contextmanager
def bundle(name: str, members: Iterable[tuple[str, IO[bytes]]]) -> Iterator[File]:
    """Several (path, content) pairs as one ZIP, so that they are imported and undone together."""
    with tempfile.TemporaryFile() as scratch:
        with zipfile.ZipFile(scratch, "w") as archive:
            for path, content in members:
                with archive.open(zipfile.ZipInfo(printable(path)), "w", force_zip64=True) as entry:
                    copyfileobj(content, entry)
        yield File(scratch, name)
