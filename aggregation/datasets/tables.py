"""Tables of `image` and `label` beside the pictures, like Hugging Face's `metadata.jsonl` or Kaggle's `train.csv`."""

import posixpath
import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from aggregation.choices import fold
from aggregation.datasets import splices
from aggregation.datasets.contract import Change, Dataset, Edits, Item
from aggregation.datasets.files import Files, as_key, split_named
from aggregation.datasets.folders import Layout
from aggregation.datasets.splices import Cell
from aggregation.errors import InputError
from aggregation.readers import Mapping
from aggregation.readers.cells import BLANKS, whole_number
from aggregation.readers.contract import NotVotes, quoted
from aggregation.readers.files import open_table
from aggregation.readers.names import is_picture
from aggregation.readers.table import Table

_ENDINGS = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
#: What a rewritten data set and a competition have beside the labels.
_NOT_LABELS = re.compile(
    r"(?i)(^|/)(changes(-\d+)?\.csv|[^/]*submission[^/]*|read_?me[^/]*|licen[cs]e[^/]*)$"
)
_LABELS = ("label", "labels", "class_name", "class", "category", "target")
_LABEL_IDS = ("class_id", "label_id", "category_id")
_SPLITS = ("split", "subset", "set", "partition")


class _Listing(NamedTuple):
    table: Table
    image: int
    #: None where the class folders give the labels.
    label: int | None
    #: A name in the table → its picture's path.
    pictures: dict[str, str]


class Tables(Dataset):
    format = "a table"
    takes_new_classes = True

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self.layout = Layout(files)
        self.tables: dict[str, _Listing] = {}
        #: A folded class → its cell as a table has it, such as 1.0.
        self._cells: dict[str, str] = {}
        #: (file, row) → the picture's name there.
        self._names: dict[tuple[str, int], str] = {}

    def edits(self, changes: Sequence[Change]) -> Edits:
        # Where the folders say the same as the table, they go on doing so.
        agree = all(fold(self.layout.class_of(item.picture)) == fold(item.label) for item in self.pictured())
        edits = Edits(moves=self.layout.moves(changes) if agree else {})
        for file, own in self.by_file(changes).items():
            (table, image, label, _), cells = self.tables[file], []
            for item, new in own:
                if label is not None:
                    cells.append(Cell(item.number, label, item.label, self._cells.get(fold(new), new)))
                if moved := edits.moves.get(item.picture):
                    name = self._names[file, item.number]
                    cells.append(Cell(item.number, image, name, _renamed(name, item.picture, moved)))
            if cells := [cell for cell in cells if cell.old != cell.new]:
                edits.contents[file] = splices.edited_table(self.files, file, table, cells)
        return edits

    def add_table(self, file: str, listing: _Listing) -> None:
        table, image, label, pictures = self.tables[file] = listing
        split = table.find(*_SPLITS)
        others = [(i, name) for i, name in enumerate(table.columns) if i not in (image, label, split)]
        own_split, has_folders = self.files.split_of(file), len(self.layout.classes) > 1
        for chunk in table.chunks():
            for row, (number, name) in enumerate(zip(chunk.numbers, chunk[image], strict=True)):
                picture = pictures.get(name, "")
                text = self.layout.class_of(picture) if label is None else chunk[label][row]
                if text in BLANKS or not name:
                    if name or text not in BLANKS:
                        self.skip(file, number, "no label" if name else "no image", name)
                    continue
                if text.startswith(("[", "{")) and text.endswith(("]", "}")):
                    problem = f"The label {quoted(text)} is a list. An image takes one label."
                    raise table.error(number, problem)
                if label is not None and text not in self.classes:
                    text = whole_number(text) or text
                    self._cells.setdefault(fold(text), chunk.row(row)[label].strip())
                stated = "" if split is None else split_named(chunk[split][row]) or chunk[split][row]
                is_in_class = self.layout.class_of(picture) == text
                by_folder = self.layout.split_of(picture) if is_in_class else self.files.split_above(picture)
                key = name if self.files.named else as_key(picture) or name
                self.add(Item(key, text, picture, stated or own_split or by_folder, file, number))
                if has_folders:
                    self._names[file, number] = name
                if values := {column: chunk[i][row] for i, column in others if chunk[i][row]}:
                    self.columns[key] = values


def read(files: Files, mapping: Mapping) -> Tables | None:
    beside = files.documents(*_ENDINGS)
    candidates = [files.named] if files.named else [path for path in beside if not _NOT_LABELS.search(path)]
    dataset, problems = Tables(files), []
    has_folders = len(dataset.layout.classes) > 1 and not files.named
    found: dict[str, _Listing] = {}
    for file in candidates[:200]:
        try:
            table = open_table(files.source(file), mapping)
            image = _image_column(table, mapping)
        except InputError as error:
            # Beside class folders lie notes of any kind. Elsewhere, a damaged table must not go unnoticed.
            if files.named or not (isinstance(error, NotVotes) or file.lower().endswith((".txt", ".json"))):
                raise
            continue
        names = [name for chunk in table.chunks() for name in chunk[image] if name]
        pictures = files.locate(names, file)
        if not files.named and (table.has("suggested") or (files.pictures and not pictures)):
            continue
        try:
            found[file] = _Listing(table, image, _label_column(table, image, mapping), pictures)
        except InputError as error:
            problems.append(error)
            if has_folders and posixpath.basename(file).startswith("metadata."):
                found[file] = _Listing(table, image, None, pictures)
    found = {file: own for file, own in found.items() if own.label is not None} or found
    listed = {picture for own in found.values() for picture in own.pictures.values()}
    labels = (own.table.values(own.label) for own in found.values() if own.label is not None)
    # A few corrections that were left among class folders are not the data set.
    in_folders = [path for path in files.pictures if dataset.layout.class_of(path)] if has_folders else []
    is_aside = 2 * len(listed) < len(in_folders) and dataset.layout.classes >= set(map(fold, chain(*labels)))
    is_stated = bool(mapping.image or mapping.label)
    if not found or (is_aside and not is_stated):
        if problems and (is_stated or not has_folders):
            raise problems[0]
        if is_stated:
            raise InputError(f"{files.name}: A column was stated, but there is no table with such a column.")
        return None
    for file, listing in found.items():
        dataset.add_table(file, listing)
    for picture in () if files.named else files.pictures:
        if picture not in listed:
            dataset.skip(picture, 0, "no label")
    return dataset


def _image_column(table: Table, mapping: Mapping) -> int:
    if mapping.image:
        if (stated := table.lookup(" + ".join(mapping.image_columns))) is None:
            raise table.lacking(f"There is no column {quoted(mapping.image)}.")
        return stated
    named = [*table.playing("image"), *table.indices]
    files = (i for i in named if (cells := table.values(i)[:20]) and all(map(is_picture, cells)))
    for found in (next(files, None), table.spare("image"), table.find("id", "name", "key", "id_code")):
        if found is not None:
            return found
    raise table.lacking("The table needs the columns image and label.")


def _label_column(table: Table, image: int, mapping: Mapping) -> int:
    if mapping.label:
        return table.named(mapping.label, "label")
    if table.find("xmin", "x_min", "bbox", "objects.bbox") is not None:
        raise table.refusal("Its rows hold boxes. Export those as COCO or YOLO.")
    others = [i for i in table.indices if i != image]
    for found in (table.find(*_LABELS, *_LABEL_IDS), table.spare("label", [image]), table.spare("truth")):
        if found is not None:
            return found
    # Captions and measures differ from row to row, and classes recur.
    if len(others) == 1 and table.find(*_SPLITS) is None:
        cells = table.values(others[0])
        if 1 < len(set(cells)) <= len(cells) / 2:
            return others[0]
    if not others:
        raise table.lacking("The table needs the columns image and label.")
    raise table.ask("No column is called label.", "label", table.names(others))


def _renamed(name: str, old: str, new: str) -> str:
    """A table's name for a picture that has moved: with its new folder and number, where it has those."""
    parts = re.split(r"([/\\])", name)
    places = range(len(parts) - 1, -1, -2)
    for place, before, after in zip(places, old.split("/")[::-1], new.split("/")[::-1], strict=False):
        if parts[place] == as_key(before):
            parts[place] = as_key(after)
        elif parts[place] == as_key(posixpath.splitext(before)[0]):
            parts[place] = as_key(posixpath.splitext(after)[0])
    return "".join(parts)
