"""Files of features among an import's. They are checked here, and stored by a job of their own once the votes show."""

from collections.abc import Sequence

from django.db.models import Q

from aggregation import InputError
from aggregation.evidence import read_features
from aggregation.readers.contract import quoted
from crowdweb.accounts.models import User
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.opening import Opened, of_kind
from crowdweb.imports.questions import about
from crowdweb.imports.report import Report
from crowdweb.synsets.features import vector_files
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Kind as VectorKind
from crowdweb.synsets.models import Synset
from crowdweb.votes.counting import Count


def check(source: Import, found: Sequence[Opened], counts: Sequence[Count], report: Report) -> None:
    """Refuse the import for a bad file, or for one whose keys are no images'."""
    rows = 0
    for file in (files := of_kind(found, Kind.FEATURES)):
        with about(file.upload):
            vectors = read_features(file.path, file.upload.name)
            coming = (SynsetImages(count.synset, count.snapshot) for count in counts if count.snapshot)
            stored = (SynsetImages(synset, synset.current) for synset in source.project.synsets.visible())
            _synset_of(file.upload, counts)
            vector_files.check_keys(vectors, coming if counts else stored)
        rows += len(vectors)
    if files:
        report.parts["features"] = {"files": len(files), "rows": rows}


def hand_over(source: Import, found: Sequence[Opened], counts: Sequence[Count], asks: bool) -> None:
    """Inside the import's last transaction. The stored files are no longer the uploads'."""
    for upload in (file.upload for file in of_kind(found, Kind.FEATURES)):
        new = source.project.vector_sets.create(
            kind=VectorKind.FEATURES, name=upload.name, upload=upload.file.name, created_by=source.created_by
        )
        unsaid = vector_files.OnClash.ASK if asks else vector_files.OnClash.REFUSE
        on_clash = vector_files.OnClash.SHARE if upload.mapping.get("on_clash") == "share" else unsaid
        vector_files.queue(new, _synset_of(upload, counts), on_clash, source.created_by)
        source.changes.setdefault("features", []).append(new.pk)
        upload.file = ""


def take_back(source: Import, user: User | None) -> None:
    for stored in source.project.vector_sets.filter(pk__in=source.changes.get("features", [])):
        vector_files.remove(stored, user=user)


def _synset_of(upload: Upload, counts: Sequence[Count]) -> Synset | None:
    """The one that it names, else one of the votes that it came with, if those are about the same images."""
    arriving = [count.synset for count in counts]
    if name := upload.mapping.get("synset"):
        named = upload.project.synsets.filter(Q(key=name) | Q(name=name))
        if not (synset := next((one for one in named if one.snapshot_id or one in arriving), None)):
            raise InputError(f"{upload.name}: The project has no synset {quoted(name)}.")
        return synset
    return arriving[0] if len({synset.image_set_id for synset in arriving}) == 1 else None
