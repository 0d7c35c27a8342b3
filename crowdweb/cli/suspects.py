"""`crowdweb suspects`: a labelled data set's images, the one whose label is most likely wrong first."""

import argparse
from pathlib import Path

import numpy as np

from aggregation import InputError, datasets, quality
from aggregation.choices import ordered
from aggregation.datasets import Dataset
from aggregation.evidence import Vectors, gather, read_choices
from aggregation.votes import UNLABELLED, Votes, build
from crowdweb.cli import embed, output, relabel

HEADER = ("image", "label", "suggested", "probability")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    relabel.add_dataset_arguments(parser)
    parser.add_argument(
        "--features",
        metavar="NPZ",
        action="append",
        default=[],
        help="the images' features; repeat it for several models (default: embed the pictures, with a cache)",
    )
    parser.add_argument(
        "--choices", metavar="TABLE", help="a table of label,name, where the classes are codes"
    )
    parser.add_argument("--out", metavar="CSV", type=Path, help="write here instead of to standard output")


def run(args: argparse.Namespace) -> None:
    # Before the pictures are embedded, which can take hours.
    choices = None if args.choices is None else read_choices(args.choices)
    with relabel.opened(args) as dataset:
        if args.out and (root := dataset.files.root):
            read = {item.file or item.picture for item in dataset.items.values()}
            output.check_no_input(args.out, (root / path for path in read))
        votes = _as_votes(dataset)
        features = [embed.read_for_names(file) for file in args.features] or [_embedded(dataset)]
    del dataset
    inputs, notes = gather(votes, features=features, choices=choices)
    del features
    given = quality.given_labels(inputs.votes)
    assert given is not None
    found, is_told = quality.check_labels(inputs, given)
    rows = np.flatnonzero(given != UNLABELLED)
    own = found[rows, given[rows]]
    for note in [*notes, *[quality.UNTOLD] * (not is_told)]:
        output.warn(note)
    output.warn(f"About {len(rows) - own.sum(dtype=float):,.0f} of {len(rows):,} labels are likely wrong.")
    order = np.argsort(own, kind="stable")
    rows, names, images = rows[order], np.array(inputs.votes.choices, dtype=object), inputs.votes.images
    keys = (images[row] for row in rows.tolist())
    chances = (f"{chance:.6g}" for chance in own[order].tolist())
    columns = keys, names[given[rows]], names[found.argmax(axis=1)[rows]], chances
    output.write_csv(args.out, HEADER, zip(*columns, strict=True))


def _as_votes(dataset: Dataset) -> Votes:
    places = {name: place for place, name in enumerate(ordered(dataset.classes.values()))}
    if len(places) < 2:
        raise InputError(f"{dataset.files.name}: It has only one class, so no label could be another.")
    labels = [places[item.label] for item in dataset.items.values()]
    rows = np.arange(len(labels))
    return build(list(dataset.items), [quality.GIVEN], list(places), rows, np.zeros_like(rows), labels)


def _embedded(dataset: Dataset) -> Vectors:
    if not (entries := datasets.crops.entries(dataset)):
        raise InputError(
            f"{dataset.files.name}: None of its pictures is here. Put them beside it, or give --features."
        )
    return embed.cached_features(entries, dataset.files.name)
