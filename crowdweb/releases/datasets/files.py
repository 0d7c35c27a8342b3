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
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from crowdweb.releases.archives import File, rewound
from crowdweb.releases.datasets import entries, loaders, original, readme
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.folders import Folders, Placed, as_csv, folder_name

_MISSING = ("key", "split", "label", "url", "probability", "votes", "source", "labels", "probabilities")


def files(dataset: Dataset) -> Iterator[File]:
    if dataset.original:
        yield from original.files(dataset, dataset.original)
        return
    taken, digests = {"metadata.jsonl", "metadata.csv", "metadata.parquet"}, {}
    by_class = {
        name: "images" if dataset.has_tags else folder_name(name, "class", taken) for name in dataset.classes
    }
    with ExitStack() as stack:
        folders = Folders(stack)
        yield from folders.pictures(_placed(dataset, by_class), dataset.plan.size("pictures"))
        columns = [name for name in _MISSING if not (dataset.has_tags and name == "label")]
        yield "missing.csv", as_csv([*columns, *dataset.fields], folders.records("missing"))
        # Loaders refuse a split that has no picture.
        lists = {name: path for name in (*dataset.split_names, "missing") if (path := folders.finished(name))}
        typed = loaders.has_times(dataset, (path for name, path in lists.items() if name != "missing"))
        metadata = "metadata.parquet" if typed else "metadata.jsonl"
        for name, lines in lists.items():
            table = loaders.as_parquet(dataset, name, lines)
            with table.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
            yield f"{name}.parquet", _read(table)
            if name != "missing":
                yield f"{name}/{metadata}", _read(table if typed else lines)
    if dataset.counts["conflicts"]:
        conflicts = (
            {"key": one.image.key, "labels": one.labels, "split": one.split, "url": one.image.remote_url}
            for one in entries.read(dataset, "conflicts")
        )
        yield "conflicts.csv", as_csv(("key", "labels", "split", "url"), conflicts)
    yield "README.md", [readme.markdown(dataset, by_class, metadata).encode()]
    about = dataset.release.card["description"], readme.quality(dataset), readme.how_split(dataset)
    croissant = loaders.croissant(dataset, " ".join(filter(None, about)), digests)
    yield "croissant.json", [json.dumps(croissant, indent=2).encode()]


def _placed(dataset: Dataset, by_class: dict[str, str]) -> Iterator[Placed]:
    pictures = zip(entries.read(dataset, "pictures"), entries.values(dataset), strict=True)
    for number, (entry, values) in enumerate(pictures, start=1):
        record = entries.metadata(dataset, entry, values)
        yield Placed(number, entry.image, entry.split, by_class[entry.label], record)


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from rewound(file)
