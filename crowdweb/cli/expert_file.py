"""The expert labels that a command was given, by synset."""

import argparse
from collections import defaultdict

from aggregation import InputError
from aggregation.readers import Contents, Limits, read_labels
from crowdweb.cli import options


def expert_labels(
    args: argparse.Namespace, contents: Contents, unvoted: bool = False
) -> dict[str, dict[str, str]]:
    """Each synset's labels: from a truth column that trains, and over those from the expert's file.

    With `unvoted`, labels of images that have no vote are kept too.
    """
    labels: dict[str, dict[str, str]] = {name: {} for name in contents.synsets}
    if contents.readings and contents.readings[0].mapping.truth_use == "train":
        labels = {name: dict(synset.truth) for name, synset in contents.synsets.items()}
        if not any(labels.values()):
            raise InputError("There are no true labels to train on. Name their column with --truth.")
    if not args.expert:
        return labels
    rows = read_labels(args.expert, limits=Limits.from_environment())
    homes = defaultdict(list)
    wanted = {row.image for row in rows}
    for name, synset in contents.synsets.items():
        for image in wanted if unvoted else wanted.intersection(synset.votes.images):
            homes[image].append(name)
    # A file of votes that names no synset is called after itself, which the expert's file cannot know.
    unnamed = len(labels) == 1 and not any(
        r.mapping.synset or r.mapping.synset_column for r in contents.readings
    )
    any_name = unnamed and not args.only and len({row.synset for row in rows}) == 1
    unused = []
    for row in rows:
        names = [name for name in homes[row.image] if any_name or row.synset in ("", name)]
        if len(names) > 1:
            raise InputError(
                f"{args.expert}, row {row.row}: The image {row.image!r} is in several synsets "
                f"({', '.join(names[:5])}). Add a synset column."
            )
        if names:
            labels[names[0]][row.image] = row.label
        else:
            unused.append(row)
    if unused:
        options.warn(
            f"{args.expert}: {len(unused):,} of {len(rows):,} labels were not used, because their images have no "
            f"votes in their synset. The first is {unused[0].image!r} in row {unused[0].row}."
        )
    elif not rows:
        options.warn(f"{args.expert}: It holds no labels.")
    return labels
