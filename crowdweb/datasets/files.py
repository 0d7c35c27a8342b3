"""The files of a training set, one after another.

SPLIT/CLASS/NUMBER-KEY.png   the pictures
SPLIT/metadata.jsonl         a line for each, which Hugging Face joins to it
missing.csv                  those that have no stored picture, with their addresses
conflicts.csv                those that several synsets accept
README.md, croissant.json
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

from crowdweb.datasets import card, croissant, entries
from crowdweb.datasets.models import Dataset
from crowdweb.releases import archives
from crowdweb.web.downloads import csv_chunks
from crowdweb.web.files import read_picture

_MISSING = ("key", "split", "label", "url", "probability", "votes", "source", "labels", "probabilities")
_CONFLICTS = ("key", "labels", "split", "url")
_CHUNK = 512


def class_folders(dataset: Dataset) -> list[str]:
    taken = {"metadata.jsonl", "metadata.csv", "metadata.parquet"}
    return [archives.folder_name(name, "class", taken) for name in dataset.classes]


def files(dataset: Dataset) -> Iterator[archives.File]:
    folders, splits, size = class_folders(dataset), dataset.split_names, dataset.plan.size("pictures")
    with ExitStack() as stack:
        lists = {
            path: stack.enter_context(TemporaryFile())
            for path in (*(f"{split}/metadata.jsonl" for split in splits), "missing.csv")
        }
        lists["missing.csv"].write(_csv_line(_MISSING))
        numbered = enumerate(entries.read(dataset, "pictures"), start=1)
        while chunk := list(islice(numbered, _CHUNK)):
            stored = archives.stored_files(entry.image.picture_id for _, entry in chunk)
            for number, entry in chunk:
                split, record = splits[entry.split], entry.metadata(dataset.classes)
                if found := read_picture(stored.get(entry.image.picture_id)):
                    name = f"{folders[entry.label]}/{archives.file_name(number, size, entry.image.key)}{found[1]}"
                    lists[f"{split}/metadata.jsonl"].write(
                        json.dumps({"file_name": name, **record}).encode() + b"\n"
                    )
                    yield f"{split}/{name}", found[0]
                else:
                    record |= {"split": split, "url": entry.image.remote_url}
                    lists["missing.csv"].write(_csv_line(record[column] for column in _MISSING))
        # Loaders refuse a split that has no picture.
        lists = {path: file for path, file in lists.items() if file.tell()}
        digests = {path: _sha256(file) for path, file in lists.items()}
        yield from ((path, archives.rewound(file)) for path, file in lists.items())
    if dataset.counts["conflicts"]:
        yield "conflicts.csv", _conflicts(dataset)
    yield "README.md", [card.markdown(dataset, folders).encode()]
    yield "croissant.json", [json.dumps(croissant.describe(dataset, digests), indent=2).encode()]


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


def _sha256(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in archives.rewound(file):
        digest.update(chunk)
    return digest.hexdigest()
