"""The first pages of a project with 3,000 synsets and of a synset with 1,000 choices, each beside a small one.

    python -m benchmarks.overview [--synsets 3000] [--choices 1000]

The whole request is timed, through Django's test client on SQLite: the median of 7, the two sizes in turn. "First" is
with nothing cached, as after any change. The many synsets' runs are still queued.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.imports import start_django

REPEATS = 7


def simulated(synsets: int, images: int, choices: int) -> Any:
    """A project with three simulated votes an image, counted. Only a lone synset is run too."""
    from django.core.files.base import ContentFile

    from crowdweb.accounts.projects.models import Project
    from crowdweb.core.jobs import runner
    from crowdweb.core.jobs.models import Job
    from crowdweb.imports import uploads

    random, lines = np.random.default_rng(0), ["synset,image,worker,label"]
    for image in range(synsets * images):
        for worker in random.choice(30, 3, replace=False):
            label = image % choices if random.random() < 0.8 else random.integers(choices)
            lines.append(f"s{image // images},{image}.jpg,w{worker},c{label}")
    project = Project.objects.create(name="Benchmark")
    uploads.start(project, ContentFile("\n".join(lines).encode(), "votes.csv"), {}, user=None)
    queued = project.jobs.filter(status="queued").order_by("pk")
    while job := (queued if synsets == 1 else queued.exclude(kind="run")).first():
        runner.execute(job.pk)
    assert not Job.objects.filter(status="failed").exists()
    return project


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--synsets", type=int, default=3000)
    parser.add_argument("--choices", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        start_django(Path(folder))
        from django.core.cache import cache
        from django.core.management import call_command
        from django.test import Client

        from crowdweb.accounts.models import User

        call_command("migrate", verbosity=0)
        client = Client(headers={"Host": "localhost"})
        client.force_login(User.objects.create_superuser("admin"))
        projects = [simulated(size, 6, 2).pk for size in (50, options.synsets)]
        synsets = [simulated(1, 5000, size).synsets.get().pk for size in (2, options.choices)]
        pages = {
            f"Project: 50 and {options.synsets:,} synsets": [f"/projects/{pk}/" for pk in projects],
            f"Synset: 2 and {options.choices:,} choices": [f"/synsets/{pk}/" for pk in synsets],
            "Its images": [f"/synsets/{pk}/images/" for pk in synsets],
            "Its choices": [f"/synsets/{pk}/choices/" for pk in synsets],
        }

        def visit(url: str, first: bool) -> float:
            if first:
                cache.clear()
            start = time.perf_counter()
            assert client.get(url).status_code == 200, url
            return 1000 * (time.perf_counter() - start)

        print("| Page | Small, ms | Large, ms | Ratio | Large and first, ms |\n|---|---|---|---|---|")
        for name, (small, large) in pages.items():
            visits = [(visit(large, True), visit(large, False), visit(small, False)) for _ in range(REPEATS)]
            first, b, a = map(median, zip(*visits, strict=True))
            print(f"| {name} | {a:.0f} | {b:.0f} | {b / a:.1f} | {first:.0f} |")


if __name__ == "__main__":
    main()
