"""Tables that are not votes: experts' labels, and synsets' names and definitions."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers.cells import BLANKS, gap_test
from aggregation.readers.containers import Source, unpack
from aggregation.readers.contract import DEFAULT_LIMITS, ROW_SIZE, Limits, NotVotes, quoted
from aggregation.readers.encodings import Text
from aggregation.readers.files import open_table
from aggregation.readers.keys import cleaned
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.plan import resolve
from aggregation.readers.reading import Path
from aggregation.readers.table import Table
from aggregation.tags import NONE

_WORDNET_LINE = re.compile(r"([nvasr][0-9]{8})[\t ]+(.*)")
_WORDNET_ID = re.compile(r"[nvasr][0-9]{8}")
#: The mapping's fields that a table of labels has a use for.
LABEL_FIELDS = {
    "image",
    "label",
    "truth",
    "synset",
    "synset_column",
    "answers",
    "match_by",
    "no_vote",
    "sheet",
    "encoding",
    "no_header",
    "tags",
}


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
    path: Path, name: str | None = None, *, limits: Limits = DEFAULT_LIMITS, mapping: Mapping = AUTOMATIC
) -> list[Label]:
    """The rows that have a label, each image once. Two different labels for one image are an error."""
    labels: dict[tuple[str, str], Label] = {}
    is_gap = gap_test(mapping, BLANKS)
    for source in sources_in(path, name, limits):
        table = open_table(source, mapping)
        mapping.check_only(table.name, *LABEL_FIELDS - table.unused)
        label = table.find("label", "expert", "expert_label", "labels", "tags")
        has_tags = mapping.tags or (label is not None and table.keys[label] in ("labels", "tags"))
        found = resolve(
            table,
            replace(mapping, label=mapping.label or mapping.truth),
            label=table.spare("truth" if table.playing("truth") else "label") if label is None else label,
            synset_column=table.spare("synset_column"),
        )
        image = (
            table.named(" + ".join(mapping.image_columns), "image") if mapping.image else table.spare("image")
        )
        label, synsets = (table.lookup(name) if name else None for name in (found.label, found.synset_column))
        if image is None or label is None:
            raise _lacks(table, "image (or item) and label (or truth)")
        for number, (synset, key, text) in _rows(table, synsets, image, label):
            if has_tags and key and not synset and text in BLANKS:
                text = NONE
            if is_gap(text):
                continue
            if not key:
                raise table.error(number, f"The label {quoted(text)} has no image.")
            key = cleaned([key], mapping.match_by).get(key, key)
            earlier = labels.setdefault((synset, key), Label(synset, key, text, number))
            if fold(earlier.label) != fold(text):
                raise table.error(
                    number,
                    f"The image {quoted(key)} is {quoted(text)} here and {quoted(earlier.label)} in row {earlier.row}.",
                )
    return list(labels.values())


def read_definitions(
    path: Path, name: str | None = None, *, limits: Limits = DEFAULT_LIMITS
) -> list[Definition]:
    """One row for each synset. A ZIP of words.txt and gloss.txt gives names and definitions together."""
    found: dict[str, Definition] = {}
    for source in sources_in(path, name, limits):
        for row in _wordnet(source) or _definitions(open_table(source, AUTOMATIC)):
            old = found.get(row.wnid or row.name, row)
            found[row.wnid or row.name] = Definition(
                *(new or kept for new, kept in zip(row, old, strict=True))
            )
    return list(found.values())


def sources_in(path: Path, name: str | None, limits: Limits) -> Iterator[Source]:
    sources = unpack(path, name, limits, [])
    if (source := next(sources, None)) is None:
        raise InputError(f"{name or os.fspath(path)}: The ZIP file holds no table.")
    return chain([source], sources)


def _lacks(table: Table, columns: str) -> InputError:
    has = f"It has: {', '.join(table.columns[:30])}." if table.has_header else "It has no header."
    return NotVotes(f"{table.name}: The table needs the columns {columns}. {has}")


def _rows(table: Table, *columns: int | None) -> Iterator[tuple[int, tuple[str, ...]]]:
    for chunk in table.chunks():
        cells = ([""] * len(chunk) if index is None else chunk[index] for index in columns)
        yield from zip(chunk.numbers, zip(*cells, strict=True), strict=True)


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
    return [
        Definition(*row[:3])
        if len(row) > 2
        else Definition(row[0], *(("", row[1]) if glosses else (row[1], "")))
        for row in rows
    ]


def _definitions(table: Table) -> list[Definition]:
    if len(table.columns) > 1 and _WORDNET_ID.fullmatch(table.columns[0]):
        rows = [tuple(table.columns[:3]), *(row for _, row in _rows(table, *range(len(table.columns))[:3]))]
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
        raise _lacks(table, "wnid, name and definition, or two of them")
    return [Definition(*row) for _, row in _rows(table, wnid, name, definition) if row[0] or row[1]]
