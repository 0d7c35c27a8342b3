"""Mapping a synset, and its likeness pages, at two sizes ten times apart.

    python -m benchmarks.likeness [--images 100000]

The features are simulated: 384 numbers that vary in 32 directions, in 50 clusters, with one copy in a hundred.
Recall is the share of the true 12 nearest neighbours that were found, for 200 images. Pages are timed through
Django's test client on SQLite, each just after an expert's label: the median of five.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from aggregation.evidence import write_features
from aggregation.likeness import neighbours
from benchmarks import tables
from benchmarks.imports import import_file, start_signed_in


def simulate(size: int, path: Path) -> np.ndarray:
    """Writes three votes an image, and gives the features."""
    random = np.random.default_rng(0)
    kind = random.integers(50, size=size)
    hidden = random.normal(size=(50, 32))[kind] + random.normal(size=(size, 32))
    hidden[1::100] = hidden[::100] + random.normal(0, 0.1, hidden[::100].shape)
    votes = (kind[:, None] + (random.random((size, 3)) < 0.15)) % 2
    lines = (f"{size}-{i},{(i + 7 * w) % 50},{v}\n" for i, row in enumerate(votes) for w, v in enumerate(row))
    path.write_text("image,worker,label\n" + "".join(lines))
    return (hidden @ random.normal(size=(32, 384))).astype(np.float16)


def measure(size: int, folder: Path, client: Any, user: Any) -> dict[str, str]:
    from django.core.files.base import ContentFile
    from django.urls import reverse

    from crowdweb.core.jobs import runner
    from crowdweb.core.jobs.models import Job
    from crowdweb.experts.answers import answers_by_name
    from crowdweb.experts.labelling import keys
    from crowdweb.review.likeness.finder import Finder
    from crowdweb.synsets.features import vector_files
    from crowdweb.synsets.features.models import Kind
    from crowdweb.synsets.models import Image, Synset

    features, file = simulate(size, folder / f"{size}.csv"), io.BytesIO()
    synset = import_file(folder / f"{size}.csv")
    names = [f"{size}-{i}" for i in range(size)]
    write_features(file, dict(zip(names, features, strict=True)))
    vector_files.start(
        synset.project, ContentFile(file.getvalue(), "f.npz"), Kind.FEATURES, user=None, synset=synset
    )
    seconds = {}
    while job := Job.objects.filter(status="queued").order_by("pk").first():
        start = time.perf_counter()
        runner.execute(job.pk)
        seconds[job.kind] = time.perf_counter() - start

    synset = Synset.objects.visible().get(pk=synset.pk)
    finder, points = Finder.of(synset), neighbours.standardised(features)
    assert finder
    ids = Image.ids_in(synset.image_set_id, names)
    nearest = np.argsort(neighbours.squared_distances(points[:200], points), axis=1)[
        :, 1 : 1 + neighbours.COUNT
    ]
    found = [finder.final.take(finder.similar(ids[name])[0]).keys for name in names[:200]]
    recall = np.mean([names[i] in own for own, true in zip(found, nearest, strict=True) for i in true])
    results = {
        "Storing the features, s": f"{seconds[vector_files.STORE]:.1f}",
        "Mapping, s": f"{seconds['likeness']:.1f}",
        "Recall of neighbours": f"{recall:.2f}",
        "Groups found, of those made": f"{len(finder.groups()):,} of {size // 100:,}",
    }
    pages = {name: reverse(name, args=[synset.pk]) for name in ("map", "map-dots", "duplicates", "outliers")}
    pages["similar"] = reverse("similar", args=[synset.pk, ids[names[0]]])
    unlabelled, answer = iter(ids.values()), answers_by_name(synset)["1"]
    for name, url in pages.items():
        times = []
        for _ in range(5):
            keys.label(synset, user, [(next(unlabelled), answer)])
            start = time.perf_counter()
            assert client.get(url).status_code == 200
            times.append(time.perf_counter() - start)
        results[f"`{name}`, ms"] = f"{1000 * median(times):.0f}"
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--images", type=int, default=100_000)
    images = parser.parse_args().images
    with tempfile.TemporaryDirectory() as folder:
        client, user = start_signed_in(Path(folder))
        from crowdweb.accounts.projects.models import Project

        Project.objects.create(name="Benchmark")
        small, large = (measure(size, Path(folder), client, user) for size in (images // 10, images))
    tables.head("Likeness", "", f"{images // 10:,} images", f"{images:,} images")
    for name in small:
        tables.row(name, small[name], large[name])


if __name__ == "__main__":
    main()
