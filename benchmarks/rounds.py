"""How long one expert with no crowd waits for the next round, at two sizes ten times apart.

    python -m benchmarks.rounds [--images 100000]

The features are simulated: 768 numbers around the centres of ten choices, whose names' vectors are those centres with
noise, so no model is loaded. Requests go through Django's test client on SQLite. Five rounds are labelled with no run
in between, and then a whole run is timed, which is what a round would otherwise wait for.
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np

from aggregation.pixels import text
from benchmarks import tables
from benchmarks.imports import start_signed_in

NAMES = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "jay", "owl"]
WIDTH, ROUNDS = 768, 5


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def run_jobs() -> None:
    """All but the map, which no round waits for."""
    from crowdweb.core.jobs import runner
    from crowdweb.core.jobs.models import Job

    while job := Job.objects.filter(status="queued").exclude(kind="likeness").order_by("pk").first():
        runner.execute(job.pk)


def measure(size: int, centres: np.ndarray, client: Any, user: Any) -> dict[str, str]:
    from django.conf import settings
    from django.core.files.base import ContentFile
    from django.urls import reverse

    from crowdweb.accounts.projects.models import Project
    from crowdweb.experts.labelling import keys
    from crowdweb.synsets.editing import creation
    from crowdweb.synsets.features import vector_files
    from crowdweb.synsets.features.models import Kind
    from crowdweb.votes import choices

    random, file = np.random.default_rng(1), io.BytesIO()
    truth = random.integers(len(NAMES), size=size)
    features = (centres[truth] + 8 * random.standard_normal((size, WIDTH), dtype=np.float32)).astype(
        np.float16
    )
    np.savez(file, image=[f"{n}.jpg" for n in range(size)], features=features, model=settings.FEATURES_MODEL)
    project = Project.objects.create(name=f"{size} images")
    synset = creation.create(project, "animals", "", choices.parse("\n".join(NAMES)), user=user)
    vector_files.start(
        project, ContentFile(file.getvalue(), "f.npz"), Kind.FEATURES, user=user, add_images=True
    )
    run_jobs()

    waits, routes = [], f"/api/v1/synsets/{synset.pk}"
    for _ in range(ROUNDS):
        asked = keys.listed(synset).filter(mark=None).values_list("image__key", flat=True)
        said = [{"image": key, "label": NAMES[truth[int(key.removesuffix(".jpg"))]]} for key in asked]
        saving = seconds(client.post, f"{routes}/expert-labels/", said, content_type="application/json")
        waits.append(saving + seconds(client.post, f"{routes}/rounds/"))
        assert len(said) == keys.open_count(synset) == 16
    results = {
        "Saving a round and drawing the next, median, s": f"{median(waits):.2f}",
        "The slowest of five, s": f"{max(waits):.2f}",
        "A whole run, s": f"{seconds(run_jobs):.1f}",
    }
    assert client.get(f"{routes}/rounds/").json()["outlook"]["wrong"] is not None
    for name, page in {"The sorted overview": "synset", "A grid to confirm": "confirm"}.items():
        results[f"{name}, s"] = (
            f"{median(seconds(client.get, reverse(page, args=[synset.pk])) for _ in range(3)):.2f}"
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--images", type=int, default=100_000)
    images = parser.parse_args().images
    centres, noise = np.random.default_rng(0).standard_normal((2, len(NAMES), WIDTH), dtype=np.float32)

    def vectors(model: str, phrases: list[str], cache: Any = None) -> np.ndarray:
        return (centres + noise)[[NAMES.index(phrase.rstrip(".").split()[-1]) for phrase in phrases]]

    simulated = patch.multiple(text, vectors=vectors, reads_text=lambda model: True)
    with tempfile.TemporaryDirectory() as folder, simulated:
        client, user = start_signed_in(Path(folder))
        small, large = (measure(size, centres, client, user) for size in (images // 10, images))
    tables.head("Rounds with no crowd", "", f"{images // 10:,} images", f"{images:,} images")
    for name in small:
        tables.row(name, small[name], large[name])


if __name__ == "__main__":
    main()
