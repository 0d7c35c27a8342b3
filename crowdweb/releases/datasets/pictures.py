"""A training set's pictures: which of a release's are in, why the others are not, and which are near-duplicates."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aggregation.votes import Ints
from crowdweb.experts.models import Mark, SampledImage, Verdict
from crowdweb.releases import selection
from crowdweb.releases.datasets import splits
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.datasets.recipes import yes_of
from crowdweb.releases.frozen import FrozenLabels
from crowdweb.releases.label_sets import in_turn, parts_in_turn, synsets_of
from crowdweb.releases.selection import IN, MARKS, name_digest, reason
from crowdweb.synsets import bulk
from crowdweb.synsets.features import duplicates
from crowdweb.synsets.models.arrays import Table, table

Progress = Callable[[float, str], None]
STORED_ANSWER = ("part", "row", "class", "accepted", "probability")


class Selected(NamedTuple):
    #: As `selection.merge` gives them. The answers keep only `STORED_ANSWER` and `name`.
    pictures: Table
    answers: Table
    #: The reason for each image on which no synset that gives a class has an answer.
    unanswered: Ints
    #: The rows of the pictures that are in.
    kept: Ints

    @property
    def owners(self) -> Ints:
        """Each answer's picture."""
        return np.arange(len(self.pictures)).repeat(self.pictures["answer_count"])


def select(dataset: Dataset, progress: Progress) -> Selected:
    rules, places, unseen = dataset.rules, {pk: i for i, pk in enumerate(dataset.parts)}, _unseen(dataset)
    parts = dataset.release.parts.all() if dataset.whole_release else dataset.own_parts
    pieces: list[Table] = []
    rest: list[Table] = []
    for part in parts_in_turn(parts, ("labels", "cells", "image_keys", "locations", "unlabelled")):
        progress(len(pieces) / len(places), f"Reading {part.name}")
        label_set = FrozenLabels(part)
        unlabelled = label_set.unlabelled_images()
        if part.pk in places:
            yes = yes_of(part.choices) if dataset.by_synset else None
            pieces.append(selection.answers_of(label_set, rules, places[part.pk], yes, unseen[part.pk]))
            ids = unlabelled["image"]
            reasons = selection.marked(rules, **{name: unlabelled[name] for name in MARKS})
        else:
            ids = np.concatenate([unlabelled["image"], label_set.image_ids_at(np.arange(part.size))])
            reasons = np.full(len(ids), reason("other_synset"), dtype=np.int8)
        rest.append(table(image=ids, reason=np.where(reasons == IN, reason("unlabelled"), reasons)))
    answers, others = np.concatenate(pieces), np.sort(np.concatenate(rest), order=["image", "reason"])
    del pieces
    others = others[np.unique(others["image"], return_index=True)[1]]
    # A mark counts in every synset, also where it has left the image with no label.
    for mark in map(reason, MARKS):
        has_it = np.isin(answers["image"], others["image"][others["reason"] == mark])
        answers["mark"][has_it] = answers["mark"][has_it].clip(max=mark)
    pictures, answers = selection.merge(answers, rules)
    if "train" not in dataset.split_names:
        pictures["reason"][pictures["by_model"] & (pictures["reason"] == IN)] = reason("no_training")
    strays = dataset.release.card["counts"].get("in_unlabelled_synsets", 0) * dataset.whole_release
    unanswered = others["reason"][~np.isin(others["image"], answers["image"])]
    answers = table(**{name: answers[name] for name in (*STORED_ANSWER, "name")})
    unanswered = np.append(unanswered, np.full(strays, reason("unlabelled")))
    return Selected(pictures, answers, unanswered, np.flatnonzero(pictures["reason"] == IN))


def near_duplicates(dataset: Dataset, selected: Selected, progress: Callable[[float], None]) -> Ints:
    """A number for each of the kept pictures, which near-duplicates share: by their pixels, or by uploaded features."""
    files = selected.pictures["picture"][selected.kept]
    by_pixels = -1 - np.arange(len(files))
    if files.any():
        by_pixels[files > 0] = duplicates.groups(dataset.project, files[files > 0], progress)
    keys = dict(dataset.own_parts.values_list("synset", "key"))
    synsets = in_turn(synsets_of(dataset.project).filter(pk__in=bulk.among(filter(None, keys))))
    found = duplicates.by_uploaded_features(dataset.project, synsets)
    groups = {name_digest(keys[synset], key): group for synset, key, group in found}
    grouped = np.isin(selected.answers["name"], list(groups))
    numbers = np.array([groups[name] for name in selected.answers["name"][grouped].tolist()])
    by_features = splits.linked(len(selected.pictures), selected.owners[grouped], numbers)
    return splits.join(by_pixels, by_features[selected.kept])


def _unseen(dataset: Dataset) -> dict[int, set[str]]:
    """By part, the keys of the images that experts have been unable to see since the release was frozen."""
    keys = defaultdict(set)
    drawn = SampledImage.objects.filter(audit__release=dataset.release, finding=Mark.UNSEEN)
    for part, key in drawn.values_list("part", "key"):
        keys[part].add(key)
    parts = dict(dataset.release.parts.exclude(synset=None).values_list("synset", "pk"))
    verdicts = Verdict.objects.filter(synset__in=bulk.among(parts), mark=Mark.UNSEEN)
    for synset, key in verdicts.values_list("synset", "image__key"):
        keys[parts[synset]].add(key)
    return keys
