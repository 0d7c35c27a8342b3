"""Each page of a synset with a million votes, beside the same page with ten thousand.

    python -m benchmarks.pages [--votes 1000000]

The whole request is timed, through Django's test client on SQLite: the median of 15, the two sizes in turn.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.imports import import_file, start_django, write_votes

SMALL = 10_000
REPEATS = 15


def prepare(path: Path) -> dict[str, str]:
    """Import, label, run and audit a synset. Gives its pages' addresses."""
    from django.urls import reverse

    from crowdweb.core.jobs import runner
    from crowdweb.core.jobs.models import Job
    from crowdweb.experts.answers import answers_by_name
    from crowdweb.experts.audits import samples
    from crowdweb.experts.labelling import keys
    from crowdweb.runs.models import Run

    synset = import_file(path)
    key_ids = list(synset.key_images.values_list("image", flat=True))
    answers = [answers_by_name(synset)[("no", "yes")[image % 2]] for image in key_ids]
    keys.label(synset, None, list(zip(key_ids, answers, strict=True)))
    for job in Job.objects.filter(status="queued"):
        runner.execute(job.pk)
    run, other = (
        Run.objects.whole().done().get(synset=synset, method=name) for name in ("auto", "supervised")
    )
    audit = samples.start(other, user=None)
    worker = synset.current.arrays.read("workers", 0, 1)["id"][0]
    names = (
        "synset",
        "label",
        "disagreements",
        "queue",
        "history",
        "workers",
        "runs",
        "audits",
        "export",
        "choices",
    )
    return {name: reverse(name, args=[synset.pk]) for name in names} | {
        "a cell's last page": f"{run.get_absolute_url()}?from=0&to=0&page=999999",
        "compare": f"{reverse('compare', args=[synset.pk])}?first={run.pk}&second={other.pk}",
        "threshold": reverse("threshold", args=[run.pk]),
        "image": reverse("image", args=[synset.pk, key_ids[0]]),
        "worker": reverse("worker", args=[synset.pk, worker]),
        "audit": reverse("audit", args=[audit.pk]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--votes", type=int, default=1_000_000)
    sizes = (SMALL, parser.parse_args().votes)
    with tempfile.TemporaryDirectory() as folder:
        start_django(Path(folder))
        from django.core.management import call_command
        from django.db import connection, reset_queries
        from django.test import Client
        from django.test.utils import CaptureQueriesContext

        from crowdweb.accounts.models import User
        from crowdweb.accounts.projects.models import Project

        call_command("migrate", verbosity=0)
        Project.objects.create(name="Benchmark")
        client = Client(headers={"Host": "localhost"})
        client.force_login(User.objects.create_superuser("admin"))
        pages = []
        for size in sizes:
            write_votes(path := Path(folder, f"{size}.csv"), size)
            pages.append(prepare(path))

        def visit(url: str) -> tuple[float, int]:
            reset_queries()  # The log holds only so many.
            with CaptureQueriesContext(connection) as queries:
                start = time.perf_counter()
                status = client.get(url).status_code
                elapsed = time.perf_counter() - start
            assert status == 200, (url, status)
            return 1000 * elapsed, len(queries)

        print(
            f"| Page | {sizes[0]:,} votes, ms | {sizes[1]:,} votes, ms | Ratio | Queries |\n|---|---|---|---|---|"
        )
        for name in pages[0]:
            small, large = zip(*([visit(urls[name]) for urls in pages] for _ in range(REPEATS)), strict=True)
            a, b = (median(ms for ms, _ in visits) for visits in (small, large))
            print(f"| {name} | {a:.0f} | {b:.0f} | {b / a:.2f} | {small[-1][1]}, {large[-1][1]} |")


if __name__ == "__main__":
    main()
