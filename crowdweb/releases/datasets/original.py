"""The layout `original`: a labelled data set as it was uploaded, with a release's labels where they differ."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from aggregation import InputError, datasets
from aggregation.choices import fold
from aggregation.datasets.rewrite import Rewrite, blocks
from aggregation.readers import Mapping
from crowdweb.core.files import local
from crowdweb.imports import originals
from crowdweb.imports.models import Original, State
from crowdweb.releases import archives
from crowdweb.releases.datasets import recipes
from crowdweb.releases.datasets.models import Conflicts, Dataset
from crowdweb.releases.models import Part, Release
from crowdweb.runs.labels import SOURCES
from crowdweb.synsets.models import Arrays


def parts_of(release: Release) -> list[Part]:
    """Those whose synset came as a data set that is still here."""
    parts = release.parts.filter(synset__originals__upload__source__state=State.DONE)
    return list(release.parts.filter(pk__in=parts.values("pk")).defer("card").order_by("pk"))


def describe(release: Release, synsets: Sequence[str] | None = None, stated: Sequence[str] = ()) -> Dataset:
    """An unsaved training set. `stated` are the other options that were given, none of which applies."""
    if stated:
        raise InputError(
            f"The layout original keeps every picture in its split, so {stated[0]} does not apply."
        )
    parts = parts_of(release)
    if synsets is not None:
        parts = [part for part in recipes.named_parts(release, synsets) if part in parts]
    if len(parts) > 1:
        raise InputError(
            f"Name one of the data sets in synsets: {', '.join(part.name[:40] for part in parts[:10])}."
        )
    if not parts:
        raise InputError(
            "The layout original needs a synset that was imported as a dataset, and not undone or deleted since."
        )
    (part,) = parts
    fields: dict[str, Any] = {
        "splits": [],
        "seed": 0,
        "min_probability": 0,
        "conflicts": Conflicts.KEEP,
        "keep": [],
    }
    original = originals.of(part.synset_id or 0)
    return Dataset(release=release, original=original, parts=[part.pk], classes=part.choices, **fields)


def build(dataset: Dataset, original: Original, atomic: Callable[[], AbstractContextManager[Any]]) -> None:
    part = Part.objects.select_related("arrays").get(pk=dataset.parts[0])
    with _opened(original) as found:
        places = _places(found, original, part)
        # Of classes that were merged, a label goes to the one whose choice it is.
        classes = {place: name for name, (place, _) in sorted(places.items(), key=lambda pair: pair[1][1])}
        keys, labels = part.arrays.read("image_keys"), part.arrays.read("labels")
        # Where a given label was set aside, as by splitting its choice, the model's own is no correction.
        rows = np.flatnonzero((labels["votes"] > 0) | (labels["source"] == SOURCES.index("expert")))
        changes = [
            (item, classes.get(label, part.choices[label]))
            for key, label in zip(keys[rows].tolist(), labels["label"][rows].tolist(), strict=True)
            if (item := found.items.get(key)) and places.get(item.label, (None,))[0] != label
        ]
        rewrite = Rewrite(found, changes)
        dataset.counts = {
            "images": len(found.items),
            "pictures": len(found.items),
            "changed": len(rewrite.changes),
            "renamed": len(rewrite.renamed),
            "listed": 0,
            "conflicts": 0,
            "left_out": {},
        }
    arrays = {
        "keys": [item.key for item, _ in rewrite.changes],
        "labels": [new for _, new in rewrite.changes],
    }
    with atomic():
        dataset.arrays = Arrays.store(dataset.project.pk, arrays)
        dataset.save()


def files(dataset: Dataset, original: Original) -> Iterator[archives.File]:
    """A path that ends with a slash is an empty folder's."""
    with _opened(original) as found:
        changes = zip(dataset.plan.read("keys"), dataset.plan.read("labels"), strict=True)
        rewrite = Rewrite(found, [(found.items[key], label) for key, label in changes])
        for path, content in rewrite.files():
            if not isinstance(content, bytes) and content.size < 2**24:
                content = content.head(content.size)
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
