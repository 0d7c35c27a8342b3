"""The layout `original`: a labelled data set as it was uploaded, with a release's labels where they differ."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from aggregation import InputError, datasets
from aggregation.choices import fold
from aggregation.datasets import Rewrite, blocks
from aggregation.readers import Mapping
from crowdweb.core.files import local
from crowdweb.imports.models import ERASED, Original
from crowdweb.releases.archives import File
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.models import Part
from crowdweb.runs.label_sets import SOURCES


def changes(dataset: Dataset, original: Original) -> dict[str, list[str]]:
    """Its arrays. Notes its `counts`."""
    part = dataset.own_parts.get()
    with _opened(original) as found:
        places = _places(found, original, part)
        # Of classes that were merged, a label goes to the one whose choice it is.
        classes = {place: name for name, (place, _) in sorted(places.items(), key=lambda pair: pair[1][1])}
        keys, labels = part.arrays.read("image_keys"), part.arrays.read("labels")
        # Where a given label was set aside, as by splitting its choice, the model's own is no correction.
        rows = np.flatnonzero((labels["votes"] > 0) | (labels["source"] == SOURCES.index("expert")))
        changed = [
            (item, classes.get(label, part.choices[label]))
            for key, label in zip(keys[rows].tolist(), labels["label"][rows].tolist(), strict=True)
            if (item := found.items.get(key)) and places.get(item.label, (None,))[0] != label
        ]
        rewrite = Rewrite(found, changed)
        dataset.counts = {
            "images": len(found.items),
            "pictures": len(found.items),
            "changed": len(rewrite.changes),
            "renamed": len(rewrite.renamed),
            "listed": 0,
            "conflicts": 0,
            "left_out": {},
        }
    changed = rewrite.changes
    return {"keys": [item.key for item, _ in changed], "labels": [label for _, label in changed]}


def files(dataset: Dataset, original: Original) -> Iterator[File]:
    """A path that ends with a slash is an empty folder's."""
    with _opened(original) as found:
        changed = zip(dataset.plan.read("keys"), dataset.plan.read("labels"), strict=True)
        rewrite = Rewrite(found, [(found.items[key], label) for key, label in changed])
        for path, content in rewrite.files():
            if not isinstance(content, bytes) and content.size < 2**24:
                content = content.head(content.size)
            if content != ERASED:
                yield path, content if isinstance(content, bytes) else blocks(content)
        yield from ((f"{path}/", b"") for path in rewrite.empty_folders)


@contextmanager
def _opened(original: Original) -> Iterator[datasets.Dataset]:
    name, mapping = original.upload.name, Mapping.from_dict(original.upload.mapping)
    with local(original.file.name, name) as path, datasets.opened(path, name, mapping) as found:
        yield found


def _places(found: datasets.Dataset, original: Original, part: Part) -> dict[str, tuple[int, bool]]:
    """A class → its choice's place in the release, and whether that is its own. A choice's new name changes nothing."""
    if original.synset is None:
        raise InputError("Its synset has been deleted.")
    renames = {fold(old): new for old, new in original.upload.mapping.get("answers", {}).items()}
    stored = list(original.synset.choices.all())
    choices = {fold(choice.name): choice for choice in stored} | {choice.answer: choice for choice in stored}
    frozen = {pk: place for place, pk in enumerate(part.card["choice_ids"])}
    places = {}
    for folded, name in found.classes.items():
        if choice := choices.get(fold(renames.get(folded, name) or "")):
            if choice.pk in frozen:
                places[name] = frozen[choice.pk], choice.answer == folded
            elif choice.merged_into_id in frozen:
                places[name] = frozen[choice.merged_into_id], False
    return places
