"""What `aggregate`, `keys` and `next` share: their flags, and running a method on each synset of the files."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from aggregation import InputError, Result, Votes, aggregate, methods
from aggregation.evidence import Vectors, read_choices, read_predictions
from aggregation.matches import match_keys
from aggregation.readers import Contents, Limits, Synset, read_labels
from aggregation.votes import build
from crowdweb.cli import options
from crowdweb.cli.output import warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_file_arguments(parser, optional=True)
    options.add_output_arguments(parser)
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


def has_evidence(args: argparse.Namespace) -> bool:
    """Whether something besides votes may label an image."""
    return bool(args.features or args.photos or args.predictions)


def read(args: argparse.Namespace) -> Contents:
    """With no files, one synset with no votes. Its images are those of the features."""
    mapping = options.mapping_from(vars(args))
    if mapping.tags and (args.choices is not None or not args.files):
        raise InputError("--tags takes its tags from a FILE of answers, and not from --choices.")
    if mapping.tags and args.predictions:
        raise InputError(
            "--predictions does not go with --tags. Give the model's tags as one more worker's answers."
        )
    if args.files:
        return options.read_for_labels(args, mapping)
    if (args.choices is None and not args.expert) or not has_evidence(args):
        raise InputError(
            "Give a FILE of votes. With none, give --photos or --features, and --choices or --expert."
        )
    return Contents({args.synset or "images": Synset(build([], [], [], [], [], [], keep_images=True), {})})


def fit(
    args: argparse.Namespace, contents: Contents, method: str = methods.DEFAULT, **parameters: Any
) -> Iterator[tuple[str, Result]]:
    """Each synset's name and result. Their notes are printed."""
    # Before the pictures are embedded, which can take hours.
    choices = None if args.choices is None else read_choices(args.choices)
    several, synsets = len(contents.synsets) > 1, [synset.votes for synset in contents.synsets.values()]
    expert = expert_labels(args.expert, contents, args.only, unvoted=has_evidence(args) and not several)
    models = [_shares(model, synsets) if several else iter([model]) for model in features_of(args, method)]
    read_once = lru_cache(len(args.predictions))(read_predictions)  # Synsets mostly have the same choices.
    for name, votes in zip(contents.synsets, synsets, strict=True):
        place, predictions = f"{name}: " if several else "", args.predictions
        features = [share for shares in models if (share := next(shares))]
        try:
            if several:
                predictions = [next(_shares(read_once(file, votes.choices), [votes])) for file in predictions]
            evidence = {"features": features, "choices": choices, "predictions": predictions}
            result = aggregate(votes if args.files else None, method, expert[name], **evidence, **parameters)
        except InputError as error:
            raise InputError(f"{place}{error}") from error
        if models and not features:
            warn(f"{place}None of its images has features.")
        sentences = [] if args.files else result.findings.get("sentences", [])
        for note in dict.fromkeys([*result.notes, *sentences]):
            warn(place + note)
        yield name, result


def features_of(args: argparse.Namespace, method: str) -> list[Vectors]:
    if not args.features and not args.photos:
        return []
    if args.photos and not methods.get(method).uses_features:
        raise InputError(f"{method} ignores pictures, so --photos would embed them for nothing. Use auto.")
    from crowdweb.cli import embed

    found = [embed.read_for_names(file) for file in args.features]
    return [*found, embed.cached_features(args.photos)] if args.photos else found


def _shares(vectors: Vectors, synsets: list[Votes]) -> Iterator[Vectors | None]:
    """Each synset's rows. A row of an image with no vote belongs to none."""
    keys = sorted({key for votes in synsets for key in votes.images})
    matches = match_keys(keys, vectors.keys)
    rows = {key: match.picture for key, match in matches.items() if match.picture is not None}
    if not rows:
        raise vectors.no_match(keys)
    for votes in synsets:
        own = [key for key in votes.images if key in rows]
        yield replace(vectors, keys=own, values=vectors.values[[rows[key] for key in own]]) if own else None


def training_truth(contents: Contents) -> dict[str, dict[str, str]]:
    """Each synset's true labels with `--truth-use train`, and otherwise none."""
    trains = contents.readings and contents.readings[0].mapping.truth_use == "train"
    labels = {name: dict(synset.truth) if trains else {} for name, synset in contents.synsets.items()}
    if trains and not any(labels.values()):
        raise InputError("There are no true labels to train on. Name their column with --truth.")
    return labels


def expert_labels(
    file: str | None, contents: Contents, only: str | None, unvoted: bool = False
) -> dict[str, dict[str, str]]:
    """Each synset's labels: from a truth column that trains, and over those from the expert's file.

    With `unvoted`, labels of images that have no vote are kept too.
    """
    labels = training_truth(contents)
    if not file:
        return labels
    rows = read_labels(file, limits=Limits.from_environment())
    homes = defaultdict(list)
    wanted = {row.image for row in rows}
    for name, synset in contents.synsets.items():
        for image in wanted if unvoted else wanted.intersection(synset.votes.images):
            homes[image].append(name)
    # A file of votes that names no synset is called after itself, which the expert's file cannot know.
    named = only or any(one.mapping.synset or one.mapping.synset_column for one in contents.readings)
    any_name = len(labels) == 1 and not named and len({row.synset for row in rows}) == 1
    unused = []
    for row in rows:
        names = [name for name in homes[row.image] if any_name or row.synset in ("", name)]
        if len(names) > 1:
            raise InputError(
                f"{file}, row {row.row}: The image {row.image!r} is in several synsets "
                f"({', '.join(names[:5])}). Add a synset column."
            )
        if names:
            labels[names[0]][row.image] = row.label
        else:
            unused.append(row)
    if unused:
        warn(
            f"{file}: {len(unused):,} of {len(rows):,} labels were not used, because their images have no "
            f"votes in their synset. The first is {unused[0].image!r} in row {unused[0].row}."
        )
    elif not rows:
        warn(f"{file}: It holds no labels.")
    return labels
