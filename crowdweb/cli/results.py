"""What `aggregate`, `keys` and `next` share: their flags, and running a method on each synset of the files."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aggregation import InputError, Result, Votes, aggregate, methods
from aggregation.evidence import Vectors, read_predictions
from aggregation.evidence.choice_names import read_choices
from aggregation.matches import match_keys
from aggregation.readers import Contents, Synset
from aggregation.votes import build
from crowdweb.cli import options
from crowdweb.cli.expert_file import expert_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--expert", metavar="CSV", help="expert labels: image, label and optionally synset")
    group = parser.add_argument_group("looking at the pictures", "Only auto uses these.")
    group.add_argument(
        "--choices",
        metavar="CHOICES",
        help="the choices' names, to score against the pictures: cat,dog or a table of label,name",
    )
    group.add_argument(
        "--features",
        metavar="NPZ",
        action="append",
        default=[],
        help="the images' features, as from crowdweb embed; repeat it for several models",
    )
    group.add_argument("--photos", metavar="PICTURES", help="a folder or ZIP to embed first, with a cache")
    group.add_argument(
        "--predictions",
        metavar="CSV",
        action="append",
        default=[],
        help="a model's probabilities: image, and a column for each choice; repeat it for several models",
    )


def has_more_than_votes(args: argparse.Namespace) -> bool:
    return not args.files or any((args.expert, args.choices, args.features, args.photos, args.predictions))


def results(args: argparse.Namespace, method: str, parameters: dict[str, Any]) -> dict[str, Result]:
    """Each synset's result. Their notes are printed."""
    # Before the pictures are embedded, which can take hours.
    choices = None if args.choices is None else read_choices(args.choices)
    contents = options.read_for_labels(args) if args.files else _without_files(args)
    several, synsets = len(contents.synsets) > 1, [synset.votes for synset in contents.synsets.values()]
    described = bool(args.features or args.photos or args.predictions)
    expert = expert_labels(args, contents, unvoted=described and not several)
    models = [_shares(features, synsets) for features in features_of(args, method)]
    found = {}
    for name, synset in contents.synsets.items():
        place, votes = f"{name}: " if several else "", synset.votes if args.files else None
        features = [share for shares in models if (share := next(shares))]
        try:
            predictions = args.predictions
            if several:
                given = (read_predictions(file, synset.votes.choices) for file in predictions)
                predictions = [next(_shares(model, [synset.votes], several)) for model in given]
            found[name] = aggregate(
                votes,
                method,
                expert[name],
                features=features,
                choices=choices,
                predictions=predictions,
                **parameters,
            )
        except InputError as error:
            raise InputError(f"{place}{error}") from error
        if models and not features:
            options.warn(f"{place}None of its images has features.")
        sentences = [] if args.files else found[name].findings.get("sentences", [])
        for note in dict.fromkeys([*found[name].notes, *sentences]):
            options.warn(place + note)
    return found


def _without_files(args: argparse.Namespace) -> Contents:
    """One synset with no votes. Its images are those of the features."""
    if not (args.choices or args.expert) or not (args.features or args.photos or args.predictions):
        raise InputError(
            "Give a FILE of votes. With none, give --photos or --features, and --choices or --expert."
        )
    return Contents({args.synset or "images": Synset(build([], [], [], [], [], [], keep_images=True), {})})


def features_of(args: argparse.Namespace, method: str) -> list[Vectors]:
    if not args.features and not args.photos:
        return []
    if args.photos and not methods.get(method).uses_features:
        raise InputError(f"{method} ignores pictures, so --photos would embed them for nothing. Use auto.")
    from crowdweb.cli import embed

    found = [embed.read_for_names(file) for file in args.features]
    return [*found, embed.cached_features(args.photos)] if args.photos else found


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
