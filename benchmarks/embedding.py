"""Embedding beside a plain Transformers loop, and the features beside ready ones.

    python -m benchmarks.embedding [--photos 24] [--crowd FOLDER]...

The photos are made-up JPEGs of 12 megapixels. Each way is timed three times, in turn, with the model loaded.
A `--crowd` has votes.csv, truth.csv, choices.csv, images.zip, siglip2.npz and features.npz.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from aggregation import aggregate, embed, read_votes
from aggregation.evidence import read_features
from aggregation.pixels import encoder
from aggregation.pixels.weights import DEFAULT_MODEL, locate, model_parts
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
    ours, folders = encoder.load_encoder(DEFAULT_MODEL), list(map(locate, model_parts(DEFAULT_MODEL)))
    processors = [AutoImageProcessor.from_pretrained(folder) for folder in folders]
    wholes = (AutoModel.from_pretrained(folder) for folder in folders)
    networks = [getattr(whole, "vision_model", whole).to(ours.device) for whole in wholes]

    def plain(paths: list[Path], batch: int, models: int = len(folders)) -> None:
        for start in range(0, len(paths), batch):
            pictures = [Image.open(path).convert("RGB") for path in paths[start : start + batch]]
            for processor, network in zip(processors[:models], networks, strict=False):
                with torch.inference_mode():
                    network(
                        **processor(images=pictures, return_tensors="pt").to(ours.device)
                    ).pooler_output.cpu()

    with tempfile.TemporaryDirectory() as folder:
        paths = write_photos(Path(folder), count)
        ways: dict[str, Callable[[], object]] = {
            "Plain loop": partial(plain, paths, 1),
            "Plain loop, 8 at a time": partial(plain, paths, 8),
            "Plain loop, SigLIP 2 alone": partial(plain, paths, 1, 1),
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


def accuracy(folder: Path) -> None:
    """With the names alone, and with all the votes."""
    ours, files = embed(folder / "images.zip"), [folder / "siglip2.npz", folder / "features.npz"]
    ready, votes = [read_features(file) for file in files], read_votes(folder / "votes.csv")
    by_key = {Path(key).stem: row for key, row in ours.items()}
    made = replace(ready[0], values=np.array([by_key[key] for key in ready[0].keys]), model=ours.model)
    with (folder / "truth.csv").open() as file:
        truth = dict(list(csv.reader(file))[1:])
    scores = []
    for given, features in product((None, votes), (ready, made)):
        labels = aggregate(given, features=features, choices=folder / "choices.csv").labels
        scores.append(float(np.mean([labels[key] == label for key, label in truth.items()])))
    pairs = torch.tensor(made.values[:, : ready[0].values.shape[1]]), torch.tensor(ready[0].values).float()
    tables.row(folder.name, len(ours), f"{torch.cosine_similarity(*pairs).mean():.4f}", *scores)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--crowd", type=Path, action="append", default=[])
    args = parser.parse_args()
    if args.photos:
        speed(args.photos)
    if args.crowd:
        columns = "Names, ready", "Names, `embed`", "Votes, ready", "Votes, `embed`"
        tables.head("Accuracy of `auto`", "Set", "Images", "SigLIP's mean cosine", *columns)
    for crowd in args.crowd:
        accuracy(crowd)


if __name__ == "__main__":
    main()
