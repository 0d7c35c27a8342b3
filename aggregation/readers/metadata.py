"""Images' metadata: a table of its own, or the columns of a votes' file that describe its images."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from aggregation.readers import items, keys
from aggregation.readers.cells import BLANKS, GAP_WORDS
from aggregation.readers.chunks import Chunk, constant, gather, joined, take
from aggregation.readers.containers import FilePath
from aggregation.readers.contract import Limits, quoted
from aggregation.readers.files import open_table, sources_in
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.names import is_email, role_of
from aggregation.readers.reading import Reading
from aggregation.readers.side_tables import is_total, rows_with_images
from aggregation.readers.table import ROW_NUMBER, Table

#: The mapping's fields that a table of metadata has a use for.
METADATA_FIELDS = {"image", "synset", "match_by", "sheet", "encoding"}
MAX_COLUMNS = 500
#: Gives the same for the synsets, named as in a `Batch`, in which a key means the same image.
Home = Callable[[str], Hashable]
_GAPS = dict.fromkeys(BLANKS | GAP_WORDS | {"N/A", "n/a"}, "")
#: Format → what comes before the name of a column that the job was given. Other platforms give none.
_INPUTS = {"mturk": "input", "toloka": "input", "label-studio": "data"}
_UNNAMED = re.compile(r"(?i)_.*|column \d+|unnamed.*")
#: What tells of a vote or of its worker. With one row an image, nothing else shows that it is not the image's.
_OF_WORKERS = re.compile(
    r"(?i)(?<![a-z])(ip(?![a-z])|ipaddr|rater|reader|grader|coder|user|agent)|e-?mail|worker|annotat|labell?er"
    r"|participant|respondent|browser|session|comment|feedback|confiden"
)
_IP_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){3,7}", re.IGNORECASE)
#: A column that differs between the votes of more images than this share describes the votes.
_STRAY_SHARE = 0.05


@dataclass
class ImageTable:
    """A row for each image. An empty text is no value."""

    #: Key → its place in the columns.
    places: dict[str, int] = field(default_factory=dict)
    #: The number of each image's first row.
    rows: list[int] = field(default_factory=list)
    columns: dict[str, list[str]] = field(default_factory=dict)
    #: Column → image → a later row, and the other value that it has.
    clashes: dict[str, dict[str, tuple[int, str]]] = field(default_factory=dict)

    def add(self, images: Sequence[str], numbers: Sequence[int], cells: dict[str, Sequence[str]]) -> None:
        for image, number in zip(images, numbers, strict=True):
            if image not in self.places:
                self.places[image] = len(self.rows)
                self.rows.append(number)
        for name in (*cells, *self.columns):
            self.clashes.setdefault(name, {})
            texts = self.columns.setdefault(name, [])
            texts += [""] * (len(self.rows) - len(texts))
        places = list(map(self.places.__getitem__, images))
        for name, given in cells.items():
            texts = self.columns[name]
            for image, place, number, text in zip(images, places, numbers, given, strict=True):
                if text != texts[place] and text not in _GAPS:
                    if texts[place]:
                        self.clashes[name].setdefault(image, (number, text))
                    else:
                        texts[place] = text

    def remove_last(self) -> None:
        self.places.popitem()
        self.rows.pop()
        for texts in self.columns.values():
            texts.pop()


def read_metadata(
    path: FilePath,
    name: str | None = None,
    *,
    limits: Limits | None = None,
    mapping: Mapping = AUTOMATIC,
    sample: bool = False,
) -> ImageTable:
    """A table of `image` and any columns, or with `sample` its start. Two values for one image are an error."""
    found = ImageTable()
    for source in sources_in(path, name, limits):
        table = open_table(source, mapping)
        mapping.check_only(table.name, *METADATA_FIELDS - table.unused)
        own = _image_columns(table, mapping)
        others = {i: text for i, text in enumerate(table.columns) if i not in own and table.keys[i]}
        if not others:
            raise table.refusal("It needs a header, and a column beside the images'.")
        if len(others) > MAX_COLUMNS:
            raise table.refusal(f"It is past the limit of {MAX_COLUMNS} columns of metadata.")
        for chunk in [table.sample] if sample else table.chunks():
            images = keys.cleaned(joined(own)(chunk), mapping.match_by)
            _add(found, chunk, images, rows_with_images(table, chunk, images, others), others)
        if is_total(table, next(reversed(found.places), ""), others):
            found.remove_last()
        for heading, clashes in found.clashes.items():
            for image, (number, text) in clashes.items():
                before = f"{quoted(found.columns[heading][found.places[image]])} in an earlier row"
                problem = f"The image {quoted(image)} has the {heading} {quoted(text)} here and {before}."
                raise table.error(number, problem)
    found.columns = {heading: texts for heading, texts in found.columns.items() if any(texts)}
    if not found.columns and not sample:
        raise table.refusal("There are no values.")
    return found


def _image_columns(table: Table, mapping: Mapping) -> list[int]:
    if mapping.image:
        return table.stated_image(mapping)
    files = items.pictures_in(table, table.indices)
    # Where the table has files' names, a column such as `subject` or `case` is metadata.
    named = table.playing("image")
    if named and (not files or named[0] in files or table.keys[named[0]].startswith(("image", "item"))):
        return named[:1]
    if len(files) != 1:
        raise table.ask("It is not clear which column names the image.", "image", table.columns)
    return files


def _add(found: ImageTable, chunk: Chunk, images: list[str], rows: list[int], names: dict[int, str]) -> None:
    cells = {name: take(chunk[index], rows) for index, name in names.items()}
    found.add(take(images, rows), take(chunk.numbers, rows), cells)


def beside_votes(reading: Reading, home: Home) -> Iterator[tuple[Any, ImageTable]]:
    """For each home, the columns that the votes leave unread and that hold for whole images."""
    names = _spare_columns(reading)
    if not names:
        return
    start = _gathered(reading, [reading.table.sample], names, home).values()
    images = sum(len(found.rows) for found in start)
    varied = {name: sum(len(found.clashes[name]) for found in start) for name in names.values()}
    names = {i: name for i, name in names.items() if varied[name] <= max(1, _STRAY_SHARE * images)}
    for synset, found in _gathered(reading, reading.table.chunks(), names, home).items() if names else ():
        for name, clashes in found.clashes.items():
            if len(clashes) > max(1, _STRAY_SHARE * len(found.rows)) or len(clashes) == len(found.rows):
                del found.columns[name]
            elif clashes:
                for image in clashes:
                    found.columns[name][found.places[image]] = ""
                reading.notes.append(
                    f"Images whose votes differ in {name} get no value for it, such as {quoted(next(iter(clashes)))}."
                )
        yield synset, found


def _gathered(
    reading: Reading, chunks: Iterable[Chunk], names: dict[int, str], home: Home
) -> dict[Any, ImageTable]:
    extractor = reading.extractor
    tables: dict[Any, ImageTable] = {}
    for chunk in chunks:
        match_by = reading.mapping.match_by if extractor.doubts else "key"
        images = keys.cleaned(reading.plan.slots[0].image(chunk), match_by)
        rows: dict[str, list[int]] = {}
        for row, synset in enumerate((extractor.synset or constant(reading.mapping.synset or ""))(chunk)):
            if images[row]:
                rows.setdefault(synset, []).append(row)
        for synset, own in rows.items():
            _add(tables.setdefault(home(synset), ImageTable()), chunk, images, own, names)
    return tables


def _spare_columns(reading: Reading) -> dict[int, str]:
    """None where a row is about several images."""
    plan, table, mapping = reading.plan, reading.table, reading.mapping
    if reading.format in _INPUTS:
        names = table.prefixed(_INPUTS[reading.format])
    else:
        names = dict(enumerate(table.columns)) if reading.format in ("table", "wide", "appen") else {}
    if not names or plan.is_exact or plan.slots[0].image(table.sample) != plan.slots[-1].image(table.sample):
        return {}
    probe = next(gather(table.sample.rows(), 20))
    for slot in plan.slots:
        for getter in filter(None, (slot.image, slot.answer, slot.worker, slot.picture, slot.truth)):
            getter(probe)
    stated = {mapping.worker, ROW_NUMBER, *mapping.detail_columns, *plan.questions}
    has_repeats = len(set(plan.slots[0].image(table.sample))) < 0.6 * len(table.sample)
    spare = {
        i: name
        for i, name in names.items()
        if i not in probe.columns_read
        and table.columns[i] not in stated
        and not _UNNAMED.fullmatch(name)
        and role_of(name) not in ("label", "truth", "slot", "status", "seconds")
        and (has_repeats or not (_OF_WORKERS.search(name) or role_of(name) == "worker"))
        and not any(is_email(cell) or _IP_ADDRESS.fullmatch(cell) for cell in table.values(i)[:100])
    }
    if len(spare) > MAX_COLUMNS:
        reading.notes.append(f"Only the first {MAX_COLUMNS} other columns are kept as the images' metadata.")
    return dict(list(spare.items())[:MAX_COLUMNS])
