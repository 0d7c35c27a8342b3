"""`crowdweb embed`: a folder or ZIP of pictures into a features file."""

import argparse
import os
import sqlite3
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from aggregation import InputError
from aggregation.evidence import Vectors, phrase_cache, read_features, write_features
from aggregation.pixels import (
    DEFAULT_MODEL,
    MAX_PIXELS,
    Embedded,
    Pictures,
    embed_all,
    model_identity,
    model_parts,
)
from crowdweb import environment
from crowdweb.cli import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", metavar="PICTURES", help="a folder or a ZIP")
    parser.add_argument("--out", metavar="NPZ", type=Path, required=True, help="the features file to write")
    parser.add_argument(
        "--model",
        metavar="NAME",
        help=f"a name on the Hugging Face hub, or a folder; + joins two (default: CROWDWEB_MODEL, or {DEFAULT_MODEL})",
    )


def run(args: argparse.Namespace) -> None:
    # Before the pictures are embedded, which can take hours.
    if args.out.is_dir() or not args.out.parent.is_dir():
        raise InputError(f"{args.out}: --out needs a file's name, in a folder that exists.")
    model = args.model or _default_model()
    features = _embedded(args.pictures, model).features
    with output.opened(args.out) as stream:
        is_local = any(Path(part).expanduser().is_dir() for part in model_parts(model))
        write_features(stream.buffer, features, model_identity(model) if is_local else model)
    output.warn(f"Wrote the features of {len(features):,} pictures to {args.out}.")


def cached_features(pictures: Pictures, name: str = "") -> Vectors:
    """For `--photos`, and for a data set's pictures."""
    return read_features(_embedded(pictures, _default_model()).features, name or str(pictures))


def read_for_names(file: str) -> Vectors:
    """For `--features`. A file names a model's folder only by its content, so that is looked for in CROWDWEB_MODEL."""
    features, model = read_features(file), _default_model()
    _cache()
    return replace(features, model=model) if features.model == model_identity(model) else features


def _cache() -> Path:
    """The file that keeps pictures' features, and from now on the vectors of the choices' names too."""
    cache = Path(environment.text("XDG_CACHE_HOME", "~/.cache")).expanduser() / "crowdweb/features.sqlite3"
    with suppress(OSError):  # SQLite then fails too.
        cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    phrase_cache.set(cache)
    return cache


def _default_model() -> str:
    return environment.text("CROWDWEB_MODEL", DEFAULT_MODEL)


def _embedded(pictures: Pictures, model: str) -> Embedded:
    cache = _cache()
    try:
        embedded = _with_progress(pictures, model, cache)
    except sqlite3.Error as error:
        output.warn(f"The cache {cache} cannot be used ({error}), so these features will not be kept in it.")
        embedded = _with_progress(pictures, model, None)
    for key, fault in embedded.skipped.items():
        output.warn(f"Skipped {key}: {fault}.")
    return embedded


def _with_progress(pictures: Pictures, model: str, cache: Path | None) -> Embedded:
    with ExitStack() as stack:
        bars: list[tqdm] = []

        def progress(done: int, total: int) -> None:
            if not bars:
                # In a log, a line now and then is enough.
                pause = 0.2 if os.isatty(2) else 30
                bar = tqdm(total=total, desc="Embedding", unit=" pictures", mininterval=pause, maxinterval=60)
                bars.append(stack.enter_context(bar))
            bars[0].update(done - bars[0].n)

        limit = environment.number("CROWDWEB_MAX_IMAGE_PIXELS", MAX_PIXELS)
        return embed_all(pictures, model, cache=cache, max_pixels=limit, progress=progress)
