"""The page's way in: the files become one draft, which waits at its preview."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from django.core.files import File
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from aggregation import InputError, datasets, pixels
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.files import local
from crowdweb.imports import preview, saved_mappings, uploads
from crowdweb.imports.models import Import, Kind, State, Upload


def receive(project: Project, files: Sequence[UploadedFile], kind: str, *, user: User) -> Import:
    """Pictures and features alone need no preview, so they start at once unless they raise a question."""
    loose = [(file.name or "", file.file) for file in files if file.file and kind != Kind.DATASET]
    loose = [picture for picture in loose if pixels.is_picture(*picture)]
    with ExitStack() as stack:
        sent: list[File] = list(files)
        if len(loose) > 1:
            sent = [file for file in files if (file.name or "", file.file) not in loose]
            sent.append(stack.enter_context(uploads.bundle(f"{len(loose):,} pictures", loose)))
        source = uploads.receive(project, sent, {}, user=user, kind=kind)
    with uploads.all_or_nothing(source):
        if len(loose) > 1:
            source.uploads.filter(name=sent[-1].name).update(kind=Kind.PICTURES)
        preview.refresh(source, first=True, on_page=True)
        if kind == Kind.VOTES and source.kind == Kind.PICTURES and _is_dataset(source):
            source.uploads.filter(kind=Kind.PICTURES).update(kind=Kind.DATASET)
            preview.refresh(source, first=True, on_page=True)
        if source.kind in (Kind.PICTURES, Kind.FEATURES) and source.is_clear:
            uploads.queue(source, user=user, asks=True)
    return source


def _is_dataset(source: Import) -> bool:
    """Whether it is one ZIP of pictures in class folders, which are for no synset that is here."""
    upload, *others = source.uploads.filter(kind=Kind.PICTURES)
    if others or upload.found.get("pictured") or not source.is_clear:
        return False
    name = upload.name
    with suppress(InputError), local(upload.file.name, name) as path, datasets.opened(path, name):
        return True
    return False


@transaction.atomic
def correct(upload: Upload, kind: str, mapping: dict[str, Any], together: bool) -> bool:
    """Save what was said of a draft's file. Gives whether that changed anything.

    The other files with its header are read in the same way, and those of its synset take its name and its
    renamed answers too. Files that were given to that synset follow it to its new name.
    With `together`, they all go to its synset.
    """
    source = upload.source
    if not Import.objects.select_for_update().filter(pk=source.pk, state=State.DRAFT).exists():
        return False
    before, after = saved_mappings.how(upload.mapping), saved_mappings.how(mapping)
    changed = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
    synset, is_changed = upload.found.get("synset"), False
    chosen = mapping.get("synset") or (synset if together else None)
    goal = {"synset": chosen} if chosen else {}
    for other in source.uploads.all():
        new_kind, new = other.kind, other.mapping
        if other == upload:
            new_kind, new = kind, mapping | goal
        elif other.kind != Kind.VOTES:
            new = new | goal if synset and new.get("synset") == synset else new
        elif upload.is_like(other) and kind == upload.kind:  # What a table holds is said of each.
            if together or (synset and other.found.get("synset") == synset):
                new = new | changed | goal
            else:
                new = new | {name: value for name, value in changed.items() if name != "answers"}
            new = {name: value for name, value in new.items() if value is not None}
        if (new_kind, new) != (other.kind, other.mapping):
            Upload.objects.filter(pk=other.pk).update(kind=new_kind, mapping=new)
            is_changed = True
    return is_changed
