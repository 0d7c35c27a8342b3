"""An import's files, opened: what each holds, and the readings of those with votes."""

import csv
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from aggregation import InputError, datasets, pixels, readers
from aggregation.choices import fold
from aggregation.evidence import is_features
from aggregation.quality import GIVEN
from aggregation.readers import LABEL_FIELDS, METADATA_FIELDS, escape, together
from crowdweb.core.files import local
from crowdweb.imports.models import Import, Kind, Upload
from crowdweb.imports.questions import option, with_cards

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
#: What a table of images and labels that names no worker can be.
_AS_LABELS = [
    option("True labels", "No method sees them. Each run is scored against them.", kind=Kind.TRUTH),
    option("Expert labels", "They overrule the votes, and the methods learn from them.", kind=Kind.LABELS),
    option("One worker's votes", "The file's name is the worker's.", worker_per_file=True),
    _AS_DATASET,
]


@dataclass
class Opened:
    upload: Upload
    path: Path
    contents: pixels.Contents = field(default_factory=pixels.Contents)
    #: If it is a labelled data set. Then `path` is a table of its labels, as the votes of one worker.
    dataset: datasets.Dataset | None = None

    @property
    def mapping(self) -> readers.Mapping:
        return readers.Mapping.from_dict(self.upload.mapping)

    def holds(self, kind: str) -> bool:
        """A data set holds votes too, and pictures may come with votes."""
        if kind == Kind.PICTURES:
            return bool(self.contents.pictures)
        return kind == self.upload.kind or (kind == Kind.VOTES and self.dataset is not None)

    def readings(self, on_skip: readers.OnSkip | None = None) -> Iterator[readers.Reading]:
        stated = self.upload.mapping
        mapping = readers.Mapping.from_dict(stated | _AS_VOTES | {"sheet": None} if self.dataset else stated)
        for reading in readers.open_votes(self.path, mapping, name=self.upload.name, on_skip=on_skip):
            if self.dataset:
                reading.extractor.doubts = None
                reading.layout = f"It is a data set with its labels in {self.dataset.format}."
                ignored = {fold(answer) for answer, new in (mapping.answers or {}).items() if new is None}
                declared = (label for folded, label in self.dataset.classes.items() if folded not in ignored)
                reading.choices = tuple(map(reading.extractor.label, declared))
            yield reading


class Files:
    def __init__(self, source: Import) -> None:
        self.source, self.uploads = source, list(source.uploads.all())
        #: The one that was looked at last, and so the one that a question or a refusal is about.
        self.current = self.uploads[0]
        self.opened: list[Opened] = []

    @contextmanager
    def open(self) -> Iterator[None]:
        """A file that was sent as votes and holds only pictures, or features, has its `kind` changed, unsaved."""
        with ExitStack() as stack:
            for upload in self.uploads:
                self.current = upload
                self.opened.append(self._open(upload, stack))
            self.source.kind = min((upload.kind for upload in self.uploads), key=Kind.values.index)
            yield

    def _open(self, upload: Upload, stack: ExitStack) -> Opened:
        file = Opened(upload, stack.enter_context(local(upload.file.name, upload.name)))
        # What is stated is never dropped silently. The readers of votes and labels check their own fields.
        if upload.kind in (Kind.DATASET, Kind.PICTURES, Kind.DEFINITIONS, Kind.FEATURES):
            file.mapping.check_only(upload.name, *USABLE[upload.kind])
        if upload.kind in (Kind.VOTES, Kind.DATASET) and is_features(file.path):
            upload.kind = Kind.FEATURES
        elif upload.kind == Kind.DATASET:
            if self.holding(Kind.DATASET):
                raise InputError(f"{upload.name}: An import takes one data set. Upload this one alone.")
            _open_dataset(file, stack)
        elif upload.kind in (Kind.VOTES, Kind.PICTURES):
            file.contents = stack.enter_context(pixels.find_pictures(file.path, upload.name))
            if upload.kind == Kind.VOTES and _holds_votes(file):
                upload.signature = upload.signature or _signature(file)
            elif file.contents.pictures:
                upload.kind = Kind.PICTURES
            else:
                raise InputError(f"{upload.name}: There are no pictures in it.")
        return file

    def holding(self, *kinds: str) -> list[Opened]:
        return [file for file in self.opened if any(map(file.holds, kinds))]

    def each(self, *kinds: str) -> Iterator[Opened]:
        """Like `holding`, but each in turn is the `current` one."""
        for file in self.holding(*kinds):
            self.current = file.upload
            yield file

    def readings(self, skip: readers.OnSkip | None = None) -> Iterator[tuple[Upload, int, readers.Reading]]:
        """Each table of votes, with its upload and its number there. They are checked against each other."""
        several = len(self.holding(Kind.VOTES)) > 1
        numbers: dict[Upload, Iterator[int]] = defaultdict(count)

        def unchecked() -> Iterator[readers.Reading]:
            for file in self.each(Kind.VOTES):
                for reading in file.readings(skip):
                    if several and reading.is_named_after_file and not reading.given.synset_per_file:
                        reading.default_synset = reading.first_rows.subject(reading.default_synset)
                    yield reading

        try:
            for reading in together(unchecked()) if several else unchecked():
                yield self.current, next(numbers[self.current]), reading
        except readers.NeedsChoice as question:
            if question.candidates == [True]:
                advice = (
                    'If it holds true or expert labels, set --kind ("kind") to truth or labels, '
                    "and to dataset if they are a data set's, to be checked."
                )
                with_cards(question, "Whose labels are these?", _AS_LABELS, advice)
            raise


def _open_dataset(file: Opened, stack: ExitStack) -> None:
    file.dataset = stack.enter_context(datasets.opened(file.path, file.upload.name, file.mapping))
    file.contents = pixels.Contents(datasets.crops.entries(file.dataset))
    file.path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "votes.csv")
    rows = ((escape(item.key), GIVEN, escape(item.label)) for item in file.dataset.items.values())
    with file.path.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table, quoting=csv.QUOTE_ALL).writerows([("image", "worker", "label"), *rows])
    # It has no header that it could share with another file.
    file.upload.signature = file.upload.sha256


def _holds_votes(file: Opened) -> bool:
    """Whether to read votes from it. Beside pictures, files that are plainly no votes are no reason to refuse."""
    name = file.upload.name
    if not (file.contents.pictures and file.contents.others):
        return not file.contents.pictures
    try:
        next(file.readings())
    except InputError as error:
        if format_name := datasets.format_of_boxes(file.path, name):
            raise _ask_if_checked(name, format_name) from error
        return not str(error).startswith(f"{name}: The ZIP file holds no votes.")
    return True


def _signature(file: Opened) -> str:
    """Of the file's header as it is found with no help; "" if it has none."""
    try:
        return next(readers.open_votes(file.path, name=file.upload.name)).signature
    except InputError as error:
        return error.signature if isinstance(error, readers.NeedsChoice) else ""


def _ask_if_checked(name: str, format_name: str) -> readers.NeedsChoice:
    problem = f"{name}: This is a data set of boxes in {format_name}'s format, and holds no votes."
    question = readers.NeedsChoice(problem, "kind", [Kind.DATASET.value, Kind.PICTURES.value])
    question.name = name
    options = [_AS_DATASET, option("Pictures only", "The boxes are passed over.", kind=Kind.PICTURES)]
    advice = 'Choose with --kind ("kind"): dataset to check its labels, or pictures for those alone.'
    return with_cards(question, "What is it for?", options, advice)
