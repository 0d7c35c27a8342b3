"""Tables that are not votes: experts' labels, and synsets' names and definitions."""

import math
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers.cells import BLANKS, TOTALS, gap_test
from aggregation.readers.chunks import Chunk
from aggregation.readers.containers import FilePath, Source
from aggregation.readers.contract import ROW_SIZE, Limits, quoted
from aggregation.readers.encodings import Text
from aggregation.readers.files import open_table, sources_in
from aggregation.readers.keys import cleaned
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.table import Table
from aggregation.tags import NONE

_WORDNET_LINE = re.compile(r"([nvasr][0-9]{8})[\t ]+(.*)")
_WORDNET_ID = re.compile(r"[nvasr][0-9]{8}")
_COLUMN_FIELDS = {"image", "label", "truth", "synset_column"}
_FILE_FIELDS = {"sheet", "encoding", "no_header"}
#: The mapping's fields that a table of labels has a use for.
LABEL_FIELDS = {*_COLUMN_FIELDS, *_FILE_FIELDS, "synset", "answers", "match_by", "no_vote", "tags"}


class Label(NamedTuple):
    #: "" where the table does not say.
    synset: str
    image: str
    label: str
    row: int


class Definition(NamedTuple):
    """What the table does not give is ""."""

    wnid: str
    name: str
    definition: str


def read_labels(
    path: FilePath, name: str | None = None, *, limits: Limits | None = None, mapping: Mapping = AUTOMATIC
) -> list[Label]:
    """The rows that have a label, each image once. Two different labels for one image are an error."""
    labels: dict[tuple[str, str], Label] = {}
    is_gap = gap_test(mapping, BLANKS)
    for source in sources_in(path, name, limits):
        table = open_table(source, mapping)
        mapping.check_only(table.name, *LABEL_FIELDS - table.unused)
        label = table.find("label", "expert", "expert_label", "labels", "tags")
        has_tags = mapping.tags or (label is not None and table.keys[label] in ("labels", "tags"))
        if stated := mapping.label or mapping.truth:
            label = table.named(stated, "label")
        elif label is None:
            label = table.spare("truth" if table.playing("truth") else "label")
        synsets = table.resolve(mapping, synset_column=table.spare("synset_column")).synset_column
        stated = " + ".join(mapping.image_columns)
        image = table.named(stated, "image") if stated else table.spare("image")
        if image is None or label is None:
            raise table.lacking("The table needs the columns image (or item) and label (or truth).")
        for number, (synset, key, text) in table.cells(table.lookup(synsets or ""), image, label):
            if has_tags and key and not synset and text in BLANKS:
                text = NONE
            if is_gap(text):
                continue
            if not key:
                raise table.error(number, f"The label {quoted(text)} has no image.")
            (key,) = cleaned([key], mapping.match_by)
            earlier = labels.setdefault((synset, key), Label(synset, key, text, number))
            if fold(earlier.label) != fold(text):
                before = f"{quoted(earlier.label)} in row {earlier.row}"
                raise table.error(number, f"The image {quoted(key)} is {quoted(text)} here and {before}.")
    return list(labels.values())


def read_definitions(
    path: FilePath, name: str | None = None, *, limits: Limits | None = None
) -> list[Definition]:
    """One row for each synset. A ZIP of words.txt and gloss.txt gives names and definitions together."""
    found: dict[str, Definition] = {}
    for source in sources_in(path, name, limits):
        for row in _wordnet(source) or _definitions(open_table(source, AUTOMATIC)):
            key = row.wnid or row.name
            found[key] = Definition(*(new or old for new, old in zip(row, found.get(key, row), strict=True)))
    return list(found.values())


def _wordnet(source: Source) -> list[Definition]:
    """ImageNet's lists have no header and no quoting: a gloss may start with a quote and hold any separator."""
    if source.is_workbook or source.size > 8 * ROW_SIZE:
        return []
    text = Text(source)
    if not _WORDNET_LINE.match(text.head().lstrip()):
        return []
    rows = []
    for number, line in enumerate("".join(text.blocks()).split("\n"), 1):
        if match := _WORDNET_LINE.fullmatch(line.strip()):
            rows.append((match[1], *(cell.strip() for cell in match[2].split("\t", 1))))
        elif line.strip() and not _WORDNET_ID.fullmatch(line.strip()):
            raise InputError(f"{source.name}, row {number}: {quoted(line)} does not start with a WordNet id.")
    return _unnamed(source.stem, rows)


def _unnamed(file: str, rows: list[tuple[str, ...]]) -> list[Definition]:
    """Rows of an id and a name, a definition, or both."""
    if re.search("gloss|defin|words|name", file, re.IGNORECASE):
        glosses = bool(re.search("gloss|defin", file, re.IGNORECASE))
    else:
        # Names are a few words between commas, and a gloss is a phrase.
        phrases = sum(max(len(part.split()) for part in row[1].split(",")) > 3 for row in rows)
        glosses = phrases > len(rows) / 2
    whole = (row if len(row) > 2 else (row[0], "", row[1]) if glosses else (*row, "") for row in rows)
    return [Definition(*row) for row in whole]


def _definitions(table: Table) -> list[Definition]:
    if len(table.columns) > 1 and _WORDNET_ID.fullmatch(table.columns[0]):
        rows = [tuple(table.columns[:3]), *(row for _, row in table.cells(*table.indices[:3]))]
        return _unnamed(table.name, [row for row in rows if row[0]])
    wnid = table.find("wnid", "wordnet_id", "synset_id")
    name = table.find("name", "words", "synset_name", "lemmas", "word")
    if (other := table.find("synset", "id")) is not None:
        values = table.values(other)
        if wnid is None and (name is not None or (values and all(map(_WORDNET_ID.fullmatch, values)))):
            wnid = other
        elif name is None:
            name = other
    definition = table.spare("definition")
    if [wnid, name, definition].count(None) > 1:
        raise table.lacking("The table needs the columns wnid, name and definition, or two of them.")
    return [Definition(*row) for _, row in table.cells(wnid, name, definition) if row[0] or row[1]]


def rows_with_images(table: Table, chunk: Chunk, images: list[str], values: Iterable[int]) -> list[int]:
    """In a table with a row for each image. Any other row must have no `values`."""
    for row in (row for row, image in enumerate(images) if not image):
        if any(chunk[index][row] for index in values):
            raise table.error(chunk.numbers[row], "The row has no image.")
    return [row for row, image in enumerate(images) if image]


def is_total(table: Table, last_image: str, values: Collection[int]) -> bool:
    """Whether the last row only sums the others. Its name alone does not show that: an image may have it."""
    if last_image not in TOTALS:
        return False
    sums = [0.0] * len(values)
    last = ("",) * len(values)
    for _, cells in table.cells(*values):
        if any(cells):
            sums = [whole + (_amount(cell) or 0) for whole, cell in zip(sums, last, strict=True)]
            last = cells
    stated = [(_amount(cell), whole) for cell, whole in zip(last, sums, strict=True) if cell]
    # A spreadsheet saves numbers as rounded as it shows them.
    return any(sums) and all(n is not None and math.isclose(n, whole, rel_tol=0.01) for n, whole in stated)


def _amount(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").removesuffix("%"))
    except ValueError:
        return None
