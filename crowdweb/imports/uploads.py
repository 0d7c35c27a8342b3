"""Taking in uploaded files and queueing their import."""

import hashlib
import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DatabaseError, transaction
from django.db.models import QuerySet

from aggregation import pixels
from aggregation.pixels import printable
from aggregation.readers import Mapping, Source
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.files import check_size, new_name
from crowdweb.core.jobs import queueing
from crowdweb.core.templatetags.pages import counted
from crowdweb.imports.models import Import, Kind, State, Upload


def start(
    project: Project,
    files: File | Sequence[File],
    mapping: dict[str, Any],
    *,
    user: User | None,
    kind: str = Kind.VOTES,
    reuse_mapping: bool = True,
) -> Import:
    """Import files with no preview. With `reuse_mapping`, an earlier file's mapping may stand in for an empty one."""
    source = receive(project, [files] if isinstance(files, File) else files, mapping, user=user, kind=kind)
    with all_or_nothing(source):
        queue(source, user=user, reuse_mapping=reuse_mapping)
    return source


def receive(
    project: Project,
    files: Sequence[File],
    mapping: dict[str, Any],
    *,
    user: User | None,
    kind: str,
    changes: dict[str, Any] | None = None,
) -> Import:
    """Store files as a draft. A data set that comes in several is put together."""
    parts = [file for file in files if not (file.name or "").lower().endswith(".npz")]
    if kind == Kind.DATASET and len(parts) > 1:
        with _as_one(parts) as whole:
            rest = [file for file in files if file not in parts]
            return receive(project, [whole, *rest], mapping, user=user, kind=kind, changes=changes)
    names = [printable(file.name or "upload") for file in files]
    for name, file in zip(names, files, strict=True):
        check_size(name, file.size)
    mapping = Mapping.from_dict(mapping).to_dict()
    title = " and ".join(names if len(names) < 3 else [names[0], counted(len(names) - 1, "more file")])
    source = project.imports.create(kind=kind, name=title, changes=changes or {}, created_by=user)
    with all_or_nothing(source):
        for name, file in zip(names, files, strict=True):
            digest, stored = hashlib.sha256(), new_name("uploads", project.pk)
            for chunk in file.chunks():
                digest.update(chunk)
            sha256 = digest.hexdigest()
            source.uploads.create(kind=kind, name=name, file=stored, sha256=sha256, mapping=mapping)
            file.seek(0)
            default_storage.save(stored, file)
    return source


@transaction.atomic
def queue(
    source: Import, *, user: User | None, reuse_mapping: bool = False, asks: bool = False, next_url: str = ""
) -> None:
    """Start a draft's import, once however often it is asked. With `asks`, a question leads back to the preview."""
    draft = Import.objects.filter(pk=source.pk, state=State.DRAFT)
    if draft.update(state=State.PENDING, report={}, created_by=user):
        title, url = f"Import {source.name}", next_url or source.get_absolute_url()
        asked = {"import": source.pk, "recall": reuse_mapping, "asks": asks}
        job = queueing.enqueue(
            "import", source.project, title, asked, user=user, exclusive=True, next_url=url
        )
        Import.objects.filter(pk=source.pk).update(job=job)
    source.refresh_from_db()


@transaction.atomic
def discard(source: Import) -> None:
    """Delete a draft."""
    if draft := Import.objects.select_for_update().filter(pk=source.pk, state=State.DRAFT).first():
        forget_files(draft.uploads.all())
        draft.delete()


def forget_files(uploads: QuerySet[Upload]) -> None:
    for pk, name in list(uploads.exclude(file="").values_list("pk", "file")):
        default_storage.delete(name)
        Upload.objects.filter(pk=pk).update(file="")


@contextmanager
def all_or_nothing(draft: Import) -> Iterator[None]:
    """On a failure, such as a full disk, leave nothing of a draft."""
    try:
        yield
    except BaseException:
        with suppress(OSError, DatabaseError):  # Else it goes with the old drafts.
            discard(draft)
        raise


@contextmanager
def bundle(name: str, files: Iterable[tuple[str, IO[bytes]]]) -> Iterator[File]:
    """Several (path, content) pairs as one ZIP."""
    with tempfile.TemporaryFile() as scratch:
        with zipfile.ZipFile(scratch, "w") as archive:
            for path, content in files:
                with archive.open(zipfile.ZipInfo(printable(path)), "w", force_zip64=True) as entry:
                    copyfileobj(content, entry)
        yield File(scratch, name)


def members(entries: Iterable[pixels.Entry], name: str, folder: str = "") -> Iterator[tuple[str, IO[bytes]]]:
    """The entries of the ZIP `name`, as `bundle` takes them."""
    for entry in entries:
        yield folder + entry.path, io.BytesIO(Source(name, entry.size, entry.open).head(-1))


@contextmanager
def _as_one(files: Sequence[File]) -> Iterator[File]:
    """One ZIP of these files, and of what the ZIPs among them hold. Of several ZIPs, each gets a folder."""
    names = [PurePosixPath(file.name or "upload") for file in files]
    packed = [name for name in names if name.suffix.lower() == ".zip"]

    def parts() -> Iterator[tuple[str, IO[bytes]]]:
        for name, file in zip(names, files, strict=True):
            if name not in packed:
                yield name.name, file.open("rb")
                continue
            with tempfile.NamedTemporaryFile() as copy:
                copy.writelines(file.chunks())
                copy.flush()
                with pixels.in_zip(Path(copy.name), name.name) as entries:
                    is_inside = all(entry.path.startswith(f"{name.stem}/") for entry in entries)
                    folder = "" if is_inside or len(packed) == 1 else f"{name.stem}/"
                    yield from members(entries, name.name, folder)

    check_size("The data set", sum(file.size for file in files))
    with bundle(f"{[*packed, *names][0].stem}.zip", parts()) as whole:
        yield whole
