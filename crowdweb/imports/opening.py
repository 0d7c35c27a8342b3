"""An import's files, opened: what each holds, and the readings of those with votes."""

import csv
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aggregation import InputError, datasets, pixels, readers
from aggregation.choices import fold
from aggregation.datasets import crops
from aggregation.evidence.features import is_features
from aggregation.quality import GIVEN
from aggregation.readers.chunks import escape
from aggregation.readers.metadata import METADATA_FIELDS
from aggregation.readers.reading import together
from aggregation.readers.side_tables import LABEL_FIELDS
from crowdweb.core import files
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.questions import about, option

#: The mapping's fields that each kind of file but votes has a use for.
USABLE: dict[str, set[str]] = {
    Kind.DATASET: {"synset", "answers", *datasets.FIELDS},
    Kind.LABELS: LABEL_FIELDS,
    Kind.TRUTH: LABEL_FIELDS,
    Kind.PICTURES: {"synset"},
    Kind.DEFINITIONS: set(),
    Kind.METADATA: METADATA_FIELDS,
    Kind.FEATURES: {"synset"},
}
#: How a data set's labels are read as votes. Every key and every label is meant as it stands.
_AS_VOTES = {"format": "table", "layout": "long", "encoding": "utf-8", "match_by": "key", "no_vote": [""]}
_AS_VOTES |= {name: name for name in ("image", "worker", "label")}
_AS_DATASET = option(
    "A labelled data set", "Its labels are checked, and you get it back corrected.", kind=Kind.DATASET
)


@dataclass
class Opened:
    upload: Upload
    path: Path
    contents: pixels.Contents
    #: If it is a labelled data set. Then `path` is a table of its labels, as the votes of one worker.
    dataset: datasets.Dataset | None = None

    def readings(self, on_skip: readers.OnSkip | None = None) -> Iterator[readers.Reading]:
        stated, limits = self.upload.mapping, readers.Limits.from_environment()
        mapping = readers.Mapping.from_dict(stated | _AS_VOTES | {"sheet": None} if self.dataset else stated)
        for reading in readers.open_votes(
            self.path, mapping, name=self.upload.name, limits=limits, on_skip=on_skip
        ):
            if self.dataset:
                reading.extractor.doubts = None
                reading.layout = f"It is a data set with its labels in {self.dataset.format}."
                ignored = {fold(answer) for answer, name in (mapping.answers or {}).items() if name is None}
                declared = (name for folded, name in self.dataset.classes.items() if folded not in ignored)
                reading.choices = tuple(map(reading.extractor.label, declared))
            yield reading


@contextmanager
def opened(source: Import) -> Iterator[list[Opened]]:
    """A file that was sent as votes and holds only pictures, or features, has its `kind` changed, though not saved."""
    with ExitStack() as stack:
        found = []
        for upload in source.uploads.all():
            with about(upload):
                path = stack.enter_context(files.local(upload.file.name, upload.name))
                found.append(file := Opened(upload, path, pixels.Contents()))
                # What is stated is never dropped silently. The readers of votes and labels check their own fields.
                if upload.kind in (Kind.DATASET, Kind.PICTURES, Kind.DEFINITIONS, Kind.FEATURES):
                    readers.Mapping.from_dict(upload.mapping).check_only(upload.name, *USABLE[upload.kind])
                if upload.kind in (Kind.VOTES, Kind.DATASET) and is_features(path):
                    upload.kind = Kind.FEATURES
                if upload.kind == Kind.DATASET:
                    if any(other.dataset for other in found):
                        raise InputError(
                            f"{upload.name}: An import takes one data set. Upload this one alone."
                        )
                    _open_dataset(file, stack)
                if upload.kind in (Kind.VOTES, Kind.PICTURES):
                    file.contents = stack.enter_context(pixels.find_pictures(path, upload.name))
                    if upload.kind == Kind.PICTURES or not _holds_votes(file):
                        upload.kind = Kind.PICTURES
                        if not file.contents.pictures:
                            raise InputError(f"{upload.name}: There are no pictures in it.")
        source.kind = min((file.upload.kind for file in found), key=Kind.values.index)
        yield found


def of_kind(found: Sequence[Opened], *kinds: str) -> list[Opened]:
    """A data set is a file of votes too."""
    return [file for file in found if file.upload.kind in kinds or (file.dataset and Kind.VOTES in kinds)]


def _open_dataset(file: Opened, stack: ExitStack) -> None:
    upload = file.upload
    mapping = readers.Mapping.from_dict(upload.mapping)
    file.dataset = stack.enter_context(datasets.opened(file.path, upload.name, mapping))
    file.contents = pixels.Contents(crops.entries(file.dataset))
    file.path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "votes.csv")
    with file.path.open("w", encoding="utf-8", newline="") as table:
        rows = ((escape(item.key), GIVEN, escape(item.label)) for item in file.dataset.items.values())
        writer = csv.writer(table, quoting=csv.QUOTE_ALL)
        writer.writerow(("image", "worker", "label"))
        writer.writerows(rows)
    # It has no header that it could share with another file.
    upload.signature = upload.sha256


def _holds_votes(file: Opened) -> bool:
    """Whether to read votes from it. Beside pictures, files that are plainly no votes are no reason to refuse."""
    if not (file.contents.pictures and file.contents.others):
        return not file.contents.pictures
    try:
        next(file.readings())
    except InputError as error:
        if format_name := datasets.format_of_boxes(file.path, file.upload.name):
            raise _ask_if_checked(file.upload, format_name) from error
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


def _ask_if_checked(upload: Upload, format_name: str) -> readers.NeedsChoice:
    problem = f"{upload.name}: This is a data set of boxes in {format_name}'s format, and holds no votes."
    advice = 'Choose with --kind ("kind"): dataset to check its labels, or pictures for those alone.'
    question = readers.NeedsChoice(f"{problem} {advice}", "kind", [Kind.DATASET.value, Kind.PICTURES.value])
    options = [_AS_DATASET, option("Pictures only", "The boxes are passed over.", kind=Kind.PICTURES)]
    question.name, vars(question)["page"] = upload.name, {"heading": "What is it for?", "options": options}
    return question


def _offer_as_labels(question: readers.NeedsChoice) -> None:
    """A table of images and labels that names no worker can be several things."""
    options = [
        option("True labels", "No method sees them. Each run is scored against them.", kind=Kind.TRUTH),
        option(
            "Expert labels", "They overrule the votes, and the methods learn from them.", kind=Kind.LABELS
        ),
        option("One worker's votes", "The file's name is the worker's.", worker_per_file=True),
        _AS_DATASET,
    ]
    vars(question)["page"] = {"heading": "Whose labels are these?", "options": options}
    question.args = (
        f'{question} If it holds true or expert labels, set --kind ("kind") to truth or labels, '
        "and to dataset if they are a data set's, to be checked.",
    )
