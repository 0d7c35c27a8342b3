"""`crowdweb relabel`: a data set again, with only some labels changed."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aggregation import InputError, datasets
from aggregation.choices import fold
from aggregation.datasets import CHANGES, Change, Rewrite
from aggregation.matches import Name, match_keys
from aggregation.readers import Limits, Mapping, quoted, read_labels, whole_number
from crowdweb.cli import output

_CLASSES_NAMED = 20


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset",
        metavar="DATASET",
        help="a folder or ZIP with class folders, a table of image and label, COCO or YOLO; or its file of labels",
    )
    group = parser.add_argument_group("reading its table", "All are detected unless given.")
    group.add_argument("--image", metavar="COLUMN", help="the images' column")
    group.add_argument("--label", metavar="COLUMN", help="the labels' column")
    group.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
    group.add_argument("--encoding", metavar="NAME", help="the text's encoding")


@contextmanager
def opened(args: argparse.Namespace) -> Iterator[datasets.Dataset]:
    """Says how the data set was read."""
    mapping = Mapping.from_dict({name: getattr(args, name) for name in datasets.FIELDS})
    with datasets.opened(args.dataset, mapping=mapping) as dataset:
        sizes = f"{len(dataset.items):,} images in {len(dataset.classes):,} classes"
        output.warn(f"Read {args.dataset} as {dataset.format}: {sizes}. {dataset.reasons()}".strip())
        yield dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_arguments(parser)
    parser.add_argument("--labels", metavar="CSV", required=True, help="the corrections: image and label")
    parser.add_argument("--out", metavar="FOLDER", type=Path, required=True, help="a new folder to write")
    parser.add_argument("--new-classes", action="store_true", help="allow labels that the data set lacks")


def run(args: argparse.Namespace) -> None:
    with opened(args) as dataset:
        rewrite = Rewrite(dataset, _changes(dataset, args.labels, args.new_classes))
        rewrite.save(args.out)
    if renamed := rewrite.renamed:
        output.warn(
            f"Pictures whose name was taken in their new folder got a number ({len(renamed):,}): {renamed[0]}."
        )
    output.warn(f"Wrote {args.out}. Labels changed: {len(rewrite.changes):,}, listed in {CHANGES}.")


def _changes(dataset: datasets.Dataset, file: str, new_classes: bool) -> list[Change]:
    rows, keys = read_labels(file, limits=Limits.from_environment()), list(dataset.items)
    matches = match_keys([row.image for row in rows if row.image not in dataset.items], keys)
    changes: dict[str, Change] = {}
    for row in rows:
        place, key = f"{file}, row {row.row}", row.image
        if key not in dataset.items:
            match = matches.get(key)
            # 1.jpg may be short for dog/1.jpg, but cat/1.jpg is another picture.
            if not match or match.picture is None or not Name.of(key).could_be(Name.of(keys[match.picture])):
                doubt = match.doubt if match and match.doubt else f"its keys are like {quoted(keys[0])}"
                raise InputError(f"{place}: {quoted(key)} names no single image of the data set: {doubt}.")
            key = keys[match.picture]
        change = dataset.items[key], _class_of(dataset, row.label, new_classes, place)
        if changes.setdefault(key, change) != change:
            raise InputError(f"{place}: An earlier row gives {quoted(key)} another label.")
    return list(changes.values())


def _class_of(dataset: datasets.Dataset, label: str, new_classes: bool, place: str) -> str:
    if known := dataset.classes.get(fold(label)) or dataset.classes.get(whole_number(label) or ""):
        return known
    if new_classes and dataset.takes_new_classes:
        return dataset.declare(label)
    classes = list(dataset.classes.values())
    listed = ", ".join(classes[:_CLASSES_NAMED] + ["…"] * (len(classes) > _CLASSES_NAMED))
    cure = "add --new-classes" if dataset.takes_new_classes else f"add it to {dataset.format}'s list of them"
    raise InputError(f"{place}: {quoted(label)} is not one of the classes: {listed}. If it is new, {cure}.")
