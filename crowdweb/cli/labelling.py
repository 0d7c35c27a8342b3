"""What `aggregate` and `next` share: their flags, and running a method on each synset of the files."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import InputError, Result, Votes, aggregate, methods
from aggregation.evidence import Vectors, read_features, read_predictions
from aggregation.matching import match_keys
from crowdweb.cli import options
from crowdweb.cli.expert_file import expert_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--expert", metavar="CSV", help="expert labels: image, label and optionally synset")
    group = parser.add_argument_group("looking at the pictures", "Only auto uses these.")
    features = group.add_mutually_exclusive_group()
    features.add_argument("--features", metavar="NPZ", help="the images' features, as from crowdweb embed")
    features.add_argument("--photos", metavar="PICTURES", help="a folder or ZIP to embed first, with a cache")
    group.add_argument(
        "--predictions",
        metavar="CSV",
        action="append",
        default=[],
        help="a model's probabilities: image, and a column for each choice; repeat it for several models",
    )


def results(args: argparse.Namespace, method: str, parameters: dict[str, Any]) -> dict[str, Result]:
    """Each synset's result. Their notes are printed."""
    contents = options.read_for_labels(args)
    several = len(contents.synsets) > 1
    features = features_of(args, method)
    described = features is not None or args.predictions
    expert = expert_labels(args, contents, unvoted=bool(described) and not several)
    shares = _shares(features, [synset.votes for synset in contents.synsets.values()])
    found = {}
    for (name, synset), share in zip(contents.synsets.items(), shares, strict=True):
        place = f"{name}: " if several else ""
        try:
            predictions = [
                next(_shares(read_predictions(file, synset.votes.choices), [synset.votes], several))
                for file in args.predictions
            ]
            found[name] = aggregate(
                synset.votes, method, expert[name], features=share, predictions=predictions, **parameters
            )
        except InputError as error:
            raise InputError(f"{place}{error}") from error
        if features is not None and share is None:
            options.warn(f"{place}None of its images has features.")
        for note in found[name].notes:
            options.warn(place + note)
    return found


def features_of(args: argparse.Namespace, method: str) -> Vectors | None:
    if args.photos:
        if not methods.get(method).uses_features:
            raise InputError(
                f"{method} ignores pictures, so --photos would embed them for nothing. Use auto."
            )
        from crowdweb.cli.embed import cached_features

        return cached_features(args.photos)
    return read_features(args.features) if args.features else None


def _shares(vectors: Vectors | None, synsets: list[Votes], several: bool = False) -> Iterator[Vectors | None]:
    """Each synset's rows. Among several synsets, a row of an image with no vote belongs to none."""
    if vectors is None or not (several or len(synsets) > 1):
        yield from [vectors] * len(synsets)
        return
    keys = sorted({key for votes in synsets for key in votes.images})
    rows = {
        key: match.picture
        for key, match in match_keys(keys, vectors.keys).items()
        if match.picture is not None
    }
    if not rows:
        raise vectors.no_match(keys)
    for votes in synsets:
        own = [key for key in votes.images if key in rows]
        yield (
            replace(vectors, keys=own, values=vectors.values[np.array([rows[key] for key in own])])
            if own
            else None
        )
