"""The files of a training set, one after another.

SPLIT/CLASS/NUMBER-KEY.png   the pictures; for tags, all in SPLIT/images/
SPLIT/metadata.jsonl         a line for each, which Hugging Face joins to it
missing.csv                  those that have no stored picture, with their addresses
SPLIT.parquet                both lists with their columns' types, for Croissant; also missing.parquet
conflicts.csv                those whose labels conflict
README.md, croissant.json
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from crowdweb.core.downloads import csv_chunks
from crowdweb.releases import archives
from crowdweb.releases.datasets import card, croissant, entries, original, typed
from crowdweb.releases.datasets.models import Dataset

_MISSING = ("key", "split", "label", "url", "probability", "votes", "source", "labels", "probabilities")
_CONFLICTS = ("key", "labels", "split", "url")
_CHUNK = 512


def class_folders(dataset: Dataset) -> list[str]:
    if dataset.has_tags:
        return ["images"] * len(dataset.classes)
    taken = {"metadata.jsonl", "metadata.csv", "metadata.parquet"}
    return [archives.folder_name(name, "class", taken) for name in dataset.classes]


def files(dataset: Dataset) -> Iterator[archives.File]:
    return original.files(dataset, dataset.original) if dataset.original else _in_folders(dataset)


def _in_folders(dataset: Dataset) -> Iterator[archives.File]:
    folders, digests = class_folders(dataset), {}
    with TemporaryDirectory() as scratch:
        lists = {name: Path(scratch, f"{name}.jsonl") for name in (*dataset.split_names, "missing")}
        with ExitStack() as stack:
            opened = {name: stack.enter_context(path.open("wb")) for name, path in lists.items()}
            yield from _pictures(dataset, folders, opened)
        yield (
            "missing.csv",
            _missing(lists["missing"], [*filter(dataset.has_column, _MISSING), *dataset.fields]),
        )
        # Loaders refuse a split that has no picture.
        lists = {name: path for name, path in lists.items() if path.stat().st_size}
        splits = [name for name in lists if name != "missing"]
        metadata = (
            "metadata.parquet" if typed.has_times(dataset, [lists[s] for s in splits]) else "metadata.jsonl"
        )
        for name, lines in lists.items():
            table = typed.as_parquet(dataset, lines, listed=name == "missing")
            with table.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            yield f"{name}.parquet", _read(table)
            if name in splits:
                yield f"{name}/{metadata}", _read(lines if metadata.endswith(".jsonl") else table)
    if dataset.counts["conflicts"]:
        yield "conflicts.csv", _conflicts(dataset)
    yield "README.md", [card.markdown(dataset, folders, metadata).encode()]
    yield "croissant.json", [json.dumps(croissant.describe(dataset, digests), indent=2).encode()]


def _pictures(
    dataset: Dataset, folders: list[str], lists: Mapping[str, IO[bytes]]
) -> Iterator[archives.File]:
    """Each image is also written to its split's list, or to `missing`."""
    splits, size = dataset.split_names, dataset.plan.size("pictures")
    filled: dict[str, set[str]] = defaultdict(set)
    numbered = enumerate(entries.read(dataset, "pictures"), start=1)
    while chunk := list(islice(numbered, _CHUNK)):
        placed = [(number, folders[entry.label], entry.image) for number, entry in chunk]
        for (_, entry), file in zip(chunk, archives.pictures(placed, size), strict=True):
            split, record = splits[entry.split], entry.metadata(dataset)
            if file:
                lists[split].write(json.dumps({"file_name": file[0], **record}).encode() + b"\n")
                filled[split].add(folders[entry.label])
                yield f"{split}/{file[0]}", file[1]
            else:
                record |= {"split": split, "url": entry.image.remote_url}
                lists["missing"].write(json.dumps(record).encode() + b"\n")
    # Loaders number the folders, so a class gets its own also where all its pictures are in `missing`.
    every = set().union(*filled.values())
    yield from (
        (f"{split}/{folder}/.empty", b"") for split in filled for folder in sorted(every - filled[split])
    )


def _missing(path: Path, columns: list[str]) -> Iterator[bytes]:
    yield _csv_line(columns)
    with path.open("rb") as file:
        for record in map(json.loads, file):
            yield _csv_line(record[column] for column in columns)


def _conflicts(dataset: Dataset) -> Iterator[bytes]:
    yield _csv_line(_CONFLICTS)
    splits = [*dataset.split_names, ""]
    for entry in entries.read(dataset, "conflicts"):
        labels = [dataset.classes[i] for i in entry.labels]
        yield _csv_line((entry.image.key, labels, splits[entry.split], entry.image.remote_url))


def _csv_line(row: Iterable[Any]) -> bytes:
    """Lists and mappings go in as JSON."""
    cells = [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in row]
    return b"".join(csv_chunks(cells, []))


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from archives.rewound(file)
