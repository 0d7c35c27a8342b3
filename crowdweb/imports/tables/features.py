"""Files of features among an import's. They are checked here, and stored by a job of their own once the votes show."""

from aggregation import InputError
from aggregation.evidence import read_features
from aggregation.readers import quoted
from crowdweb.accounts.models import User
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.work import Work
from crowdweb.synsets.features import vector_files
from crowdweb.synsets.features.evidence import SynsetImages
from crowdweb.synsets.features.models import Kind as VectorKind
from crowdweb.synsets.models import Synset


def check(work: Work) -> None:
    """Refuse the import for a bad file, or for one whose keys are no images'."""
    rows = []
    for file in work.files.each(Kind.FEATURES):
        vectors = read_features(file.path, file.upload.name)
        coming = (SynsetImages(count.synset, count.snapshot) for count in work.counts if count.snapshot)
        stored = (SynsetImages(synset, synset.current) for synset in work.source.project.synsets.visible())
        _synset_of(file.upload, work)
        vector_files.check_keys(vectors, coming if work.counts else stored)
        rows.append(len(vectors))
        work.report.parts["features"] = {"files": len(rows), "rows": sum(rows)}


def hand_over(work: Work) -> None:
    """Inside the import's last transaction. The stored files are no longer the uploads'."""
    source, asks = work.source, work.context.job.arguments.get("asks")
    for upload in (file.upload for file in work.files.each(Kind.FEATURES)):
        new = source.project.vector_sets.create(
            kind=VectorKind.FEATURES, name=upload.name, upload=upload.file.name, created_by=source.created_by
        )
        unsaid = vector_files.OnClash.ASK if asks else vector_files.OnClash.REFUSE
        on_clash = vector_files.OnClash.SHARE if upload.mapping.get("on_clash") == "share" else unsaid
        vector_files.queue(new, _synset_of(upload, work), on_clash, source.created_by)
        source.changes.setdefault("features", []).append(new.pk)
        upload.file = ""


def take_back(source: Import, user: User | None) -> None:
    for stored in source.project.vector_sets.filter(pk__in=source.changes.get("features", [])):
        vector_files.remove(stored, user=user)


def _synset_of(upload: Upload, work: Work) -> Synset | None:
    """The one that it names, else one of the votes that it came with, if those are about the same images."""
    arriving = [count.synset for count in work.counts]
    if name := upload.mapping.get("synset"):
        named = upload.project.synsets.named(name)
        if not (synset := next((one for one in named if one.snapshot_id or one in arriving), None)):
            raise InputError(f"{upload.name}: The project has no synset {quoted(name)}.")
        return synset
    return arriving[0] if len({synset.image_set_id for synset in arriving}) == 1 else None
