"""Embedding beside a plain Transformers loop, and the features beside ready ones.

    python -m benchmarks.embedding [--photos 24] [--crowd FOLDER]...

The photos are made-up JPEGs of 12 megapixels. Each way is timed three times, in turn, with the model loaded.
A `--crowd` has votes.csv, truth.csv, images.zip and features.npz. `--enlarge` first blows its pictures up to 3
megapixels, so that they are decoded at reduced size.
"""

import argparse
import csv
import io
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from aggregation import aggregate, embed, read_votes
from aggregation.evidence import read_features
from aggregation.pixels import encoder
from aggregation.pixels.weights import DEFAULT_MODEL, locate
from benchmarks import tables


def write_photos(folder: Path, count: int) -> list[Path]:
    """Blotches under sensor noise, which gives the 3 to 4 MB of a phone's photo."""
    random = np.random.default_rng(0)
    noise = random.normal(0, 6, (3000, 4000, 1)).astype(np.int16)
    for number in range(count):
        blotches = Image.fromarray(random.integers(30, 226, (30, 40, 3), dtype=np.uint8))
        pixels = np.asarray(blotches.resize((4000, 3000), Image.Resampling.BILINEAR)) + noise
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.jpg", quality=90)
    return sorted(folder.iterdir())


def speed(count: int) -> None:
    ours, model_folder = encoder.load(DEFAULT_MODEL), locate(DEFAULT_MODEL)
    processor = AutoImageProcessor.from_pretrained(model_folder)
    model = AutoModel.from_pretrained(model_folder).to(ours.device)

    def plain(paths: list[Path], batch: int) -> None:
        for start in range(0, len(paths), batch):
            pictures = [Image.open(path).convert("RGB") for path in paths[start : start + batch]]
            with torch.inference_mode():
                model(**processor(images=pictures, return_tensors="pt").to(ours.device)).pooler_output.cpu()

    with tempfile.TemporaryDirectory() as folder:
        paths = write_photos(Path(folder), count)
        ways: dict[str, Callable[[], object]] = {
            "Plain loop": partial(plain, paths, 1),
            "Plain loop, 8 at a time": partial(plain, paths, 8),
            "`embed`": partial(embed, folder),
        }
        plain(paths[:1], 1)
        rates: dict[str, list[float]] = {name: [] for name in ways}
        for name in list(ways) * 3:
            start = time.perf_counter()
            ways[name]()
            rates[name].append(count / (time.perf_counter() - start))
        size = median(path.stat().st_size for path in paths) / 1e6
    title = (
        f"{count} photos of {size:.1f} MB; {ours.device}, {torch.get_num_threads()} threads, {ours.precision}"
    )
    tables.head(title, "Way", "Pictures a second (median)", "Range", "`embed` is faster by")
    for name, own in rates.items():
        ratio = median(rates["`embed`"]) / median(own)
        tables.row(name, f"{median(own):.1f}", f"{min(own):.1f} to {max(own):.1f}", f"{ratio:.2f}×")


def accuracy(crowd: Path, enlarge: bool) -> None:
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(crowd / "images.zip") as archive:
        for name in (name for name in archive.namelist() if enlarge and not name.endswith("/")):
            picture = Image.open(io.BytesIO(archive.read(name))).convert("RGB")
            picture.resize((2000, 1500), Image.Resampling.BICUBIC).save(
                Path(folder, f"{Path(name).stem}.jpg"), quality=95
            )
        ours = {
            Path(key).stem: row for key, row in embed(folder if enlarge else crowd / "images.zip").items()
        }
    ready, votes = read_features(crowd / "features.npz"), read_votes(crowd / "votes.csv")
    with (crowd / "truth.csv").open() as file:
        truth = dict(list(csv.reader(file))[1:])
    scores = []
    for features in (ready, ours):
        labels = aggregate(votes, features=features).labels
        scores.append(float(np.mean([labels[key] == label for key, label in truth.items()])))
    pairs = torch.tensor(np.array([ours[key] for key in ready.keys])), torch.tensor(ready.values).float()
    cosine = f"{torch.cosine_similarity(*pairs).min():.4f}"
    tables.row(crowd.name, len(ours), cosine, *scores, tables.points(scores[1] - scores[0]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--crowd", type=Path, action="append", default=[])
    parser.add_argument("--enlarge", action="store_true")
    args = parser.parse_args()
    if args.photos:
        speed(args.photos)
    if args.crowd:
        tables.head(
            "Accuracy of `auto`", "Set", "Images", "Least cosine", "Ready features", "`embed`", "Points"
        )
    for crowd in args.crowd:
        accuracy(crowd, args.enlarge)


if __name__ == "__main__":
    main()
