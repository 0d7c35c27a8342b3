"""A folder, a ZIP or a list of pictures into features."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from aggregation.errors import InputError
from aggregation.pixels import archives, decoder, encoder, weights
from aggregation.pixels.archives import Entry
from aggregation.pixels.cache import Cache
from aggregation.pixels.encoder import Vector

File: TypeAlias = str | os.PathLike[str]
Pictures: TypeAlias = File | Iterable[File | Entry]


class Features(dict[str, Vector]):
    """Features by key that know their `model`, so that `aggregate` can score the choices' names against them."""

    model = ""


class Embedded(NamedTuple):
    features: Features
    #: Key → why the picture could not be read.
    skipped: dict[str, str]


def embed(pictures: File | Iterable[File], model: File | None = None) -> Features:
    """Each picture's features, for `aggregate(features=...)`. It needs the `pixels` extra.

    `pictures` is a folder or a ZIP, whose keys are the paths within it, or a list of files, whose keys are the
    paths as given. `model` is a name on the Hugging Face hub or a folder, or several joined by "+"; by
    default SigLIP 2 and DINOv2.
    Pictures that cannot be read are left out, and listed in a warning.
    """
    features, skipped = embed_all(pictures, os.fspath(model or weights.DEFAULT_MODEL))
    if skipped:
        lines = "".join(f"\n  {key}: {fault}" for key, fault in skipped.items())
        warnings.warn(
            f"Skipped {len(skipped):,} of {len(features) + len(skipped):,} pictures:{lines}", stacklevel=2
        )
    return features


def embed_all(
    pictures: Pictures,
    model: str,
    *,
    cache: Path | None = None,
    max_pixels: int = decoder.MAX_PIXELS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Embedded:
    """The model is not loaded if `cache` holds every picture. `progress` counts those that it lacks."""
    with _entries(pictures) as entries, closing(Cache(cache, weights.model_identity(model))) as kept:
        contents, skipped = _contents(entries, max_pixels)
        by_content = {contents[entry.path]: entry for entry in entries if entry.path in contents}
        found: dict[str, Vector | InputError | None] = {sha: kept.get(sha) for sha in by_content}
        if new := [sha for sha, vector in found.items() if vector is None]:
            reads = (partial(by_content[sha].read, max_pixels) for sha in new)
            outcomes = encoder.load_encoder(model).encode(reads, max_pixels)
            progress(0, len(new))
            for done, (sha, outcome) in enumerate(zip(new, outcomes, strict=True), 1):
                found[sha] = outcome
                if not isinstance(outcome, InputError):
                    kept.put(sha, outcome)
                progress(done, len(new))
    features = Features(
        {key: one for key, sha in contents.items() if isinstance(one := found[sha], np.ndarray)}
    )
    features.model = model
    skipped |= {key: str(found[sha]) for key, sha in contents.items() if key not in features}
    if not features:
        key, fault = next(iter(skipped.items()))
        raise InputError(f"No picture could be read. The first, {key}, is {fault}.")
    return Embedded(features, skipped)


def _contents(entries: list[Entry], max_pixels: int) -> tuple[dict[str, str], dict[str, str]]:
    """Each key's SHA-256, and the faults of those that have none."""
    contents: dict[str, str] = {}
    faults = {}
    for entry in entries:
        try:
            sha = hashlib.sha256(entry.read(max_pixels)).hexdigest()
            if contents.setdefault(entry.path, sha) != sha:
                raise InputError("one of two different pictures with the same path")
        except InputError as error:
            faults[entry.path] = str(error)
    return {key: sha for key, sha in contents.items() if key not in faults}, faults


@contextmanager
def _entries(pictures: Pictures) -> Iterator[list[Entry]]:
    if not isinstance(pictures, str | os.PathLike):
        files = list(pictures) if isinstance(pictures, Iterable) else []
        if not files or not all(isinstance(file, str | os.PathLike | Entry) for file in files):
            raise InputError("Pictures come from a folder, a ZIP or a list of paths.")
        yield [
            file if isinstance(file, Entry) else Entry.of(_existing(file), os.fspath(file)) for file in files
        ]
    elif (path := _existing(pictures)).is_dir():
        yield _some(archives.in_folder(path), path)
    else:
        with archives.find_pictures(path, path.name) as contents:
            yield _some(contents.pictures, path)


def _existing(file: File) -> Path:
    if not Path(file).exists():
        raise InputError(f"{os.fspath(file)}: No such file or folder.")
    return Path(file)


def _some(entries: list[Entry], path: Path) -> list[Entry]:
    if not entries:
        raise InputError(f"{path}: There are no pictures in it. Give a folder or a ZIP of pictures.")
    return entries
