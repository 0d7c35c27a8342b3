"""An import's files, opened: what each holds, and the readings of those with votes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aggregation import InputError, readers
from aggregation.evidence.features import is_features
from aggregation.pixels import archives
from aggregation.readers.metadata import METADATA_FIELDS
from aggregation.readers.reading import together
from aggregation.readers.side_tables import LABEL_FIELDS
from crowdweb.core import files
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.questions import about, option

#: The mapping's fields that each kind of file but votes has a use for.
USABLE: dict[str, set[str]] = {
    Kind.LABELS: LABEL_FIELDS,
    Kind.TRUTH: LABEL_FIELDS,
    Kind.PICTURES: {"synset"},
    Kind.DEFINITIONS: set(),
    Kind.METADATA: METADATA_FIELDS,
    Kind.FEATURES: {"synset"},
}


@dataclass
class Opened:
    upload: Upload
    path: Path
    contents: archives.Contents

    def readings(self, on_skip: readers.OnSkip | None = None) -> Iterator[readers.Reading]:
        mapping, limits = readers.Mapping.from_dict(self.upload.mapping), readers.Limits.from_environment()
        return readers.open_votes(self.path, mapping, name=self.upload.name, limits=limits, on_skip=on_skip)


@contextmanager
def opened(source: Import) -> Iterator[list[Opened]]:
    """A file that was sent as votes and holds only pictures, or features, has its `kind` changed, though not saved."""
    with ExitStack() as stack:
        found = []
        for upload in source.uploads.all():
            with about(upload):
                path = stack.enter_context(files.local(upload.file.name, upload.name))
                found.append(file := Opened(upload, path, archives.Contents()))
                # What is stated is never dropped silently. The readers of votes and labels check their own fields.
                if upload.kind in (Kind.PICTURES, Kind.DEFINITIONS, Kind.FEATURES):
                    readers.Mapping.from_dict(upload.mapping).check_only(upload.name, *USABLE[upload.kind])
                if upload.kind == Kind.VOTES and is_features(path):
                    upload.kind = Kind.FEATURES
                if upload.kind in (Kind.VOTES, Kind.PICTURES):
                    file.contents = stack.enter_context(archives.opened(path, upload.name))
                    if upload.kind == Kind.PICTURES or not _holds_votes(file):
                        upload.kind = Kind.PICTURES
                        if not file.contents.pictures:
                            raise InputError(f"{upload.name}: There are no pictures in it.")
        source.kind = min((file.upload.kind for file in found), key=Kind.values.index)
        yield found


def of_kind(found: Sequence[Opened], *kinds: str) -> list[Opened]:
    return [file for file in found if file.upload.kind in kinds]


def _holds_votes(file: Opened) -> bool:
    """Whether to read votes from it. Beside pictures, files that are plainly no votes are no reason to refuse."""
    if not (file.contents.pictures and file.contents.others):
        return not file.contents.pictures
    try:
        next(file.readings())
    except InputError as error:
        return not str(error).startswith(f"{file.upload.name}: The ZIP file holds no votes.")
    return True


def readings(
    found: Sequence[Opened], on_skip: readers.OnSkip | None = None
) -> Iterator[tuple[Upload, int, readers.Reading]]:
    """Each table of votes, with its upload and its number there. They are checked against each other."""
    voting = of_kind(found, Kind.VOTES)
    places: dict[int, tuple[Upload, int]] = {}
    latest: list[Upload] = []

    def each() -> Iterator[readers.Reading]:
        for file in voting:
            latest[:] = [file.upload]
            for number, reading in enumerate(file.readings(on_skip)):
                if len(voting) > 1 and reading.is_named_after_file and not reading.given.synset_per_file:
                    reading.default_synset = reading.first_rows.subject(reading.default_synset)
                places[id(reading)] = file.upload, number
                yield reading

    try:
        for reading in together(each()) if len(voting) > 1 else each():
            yield *places[id(reading)], reading
    except InputError as error:
        with about(latest[0]):
            if isinstance(error, readers.NeedsChoice) and error.candidates == [True]:
                _offer_as_labels(error)
            raise


def _offer_as_labels(question: readers.NeedsChoice) -> None:
    """A table of images and labels that names no worker can be three things."""
    options = [
        option("True labels", "No method sees them. Each run is scored against them.", kind=Kind.TRUTH),
        option(
            "Expert labels", "They overrule the votes, and the methods learn from them.", kind=Kind.LABELS
        ),
        option("One worker's votes", "The file's name is the worker's.", worker_per_file=True),
    ]
    vars(question)["page"] = {"heading": "Whose labels are these?", "options": options}
    question.args = (
        f'{question} If it holds true or expert labels, set --kind ("kind") to truth or labels.',
    )
