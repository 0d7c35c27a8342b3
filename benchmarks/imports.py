"""An import's time and memory beside a bare load of the same file, on SQLite.

    python -m benchmarks.imports [--votes 1000000]

Each case runs in a new process on a new database. The bare load is `csv.reader` feeding one `executemany` into
the vote table, indexes and all. The import is everything from the upload to the published synset with its key
images. Then this process loads a page and saves a label over and over while an import runs. The last case imports
a file whose votes are all known, as with a cumulative export.
"""

import argparse
import csv
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

VOTES_PER_IMAGE = 5


def write_votes(path: Path, votes: int) -> None:
    """Simulated, five to an image, by one worker for every 200 votes."""
    random = np.random.default_rng(0)
    images, workers = votes // VOTES_PER_IMAGE, max(votes // 200, 10)
    step = random.integers(1, workers // VOTES_PER_IMAGE, (images, VOTES_PER_IMAGE))
    worker = (random.integers(workers, size=(images, 1)) + step.cumsum(axis=1)) % workers
    said = (random.random((images, 1)) < 0.5) ^ (random.random(worker.shape) < 0.2)
    with path.open("w", newline="") as stream:
        rows = csv.writer(stream)
        rows.writerow(("image", "worker", "label", "time"))
        for vote, (who, yes) in enumerate(zip(worker.flat, said.flat, strict=True)):
            when = datetime.fromtimestamp(1_700_000_000 + vote, UTC).isoformat()
            rows.writerow(
                (f"n02084071_{vote // VOTES_PER_IMAGE}.JPEG", f"A{who:013X}", "yes" if yes else "no", when)
            )


def start_django(home: Path) -> None:
    import django

    os.environ.update(CROWDWEB_HOME=str(home), DJANGO_SETTINGS_MODULE="crowdweb.settings")
    for name in ("DATABASE_URL", "REDIS_URL", "CROWDWEB_S3_BUCKET"):
        os.environ.pop(name, None)
    django.setup()


def start_signed_in(home: Path) -> tuple[Any, Any]:
    """A new installation in this process. Gives a test client, and the superuser that it is signed in as."""
    start_django(home)
    from django.core.management import call_command
    from django.test import Client

    from crowdweb.accounts.models import User

    call_command("migrate", verbosity=0)
    client, user = Client(headers={"Host": "localhost"}), User.objects.create_superuser("admin")
    client.force_login(user)
    return client, user


def bare_load(path: Path) -> None:
    from django.db import connection, transaction

    statement = (
        "INSERT INTO votes_vote (image_id, worker_id, choice_id, time, source_id, synset_id, answer, assignment,"
        " slot, status) VALUES (?, ?, ?, ?, 1, 1, '', '', 0, 0)"
    )
    with path.open(newline="") as stream, transaction.atomic():
        rows = csv.reader(stream)
        next(rows)
        connection.connection.executemany(statement, rows)


def import_file(path: Path) -> Any:
    from django.core.files import File

    from crowdweb.accounts.projects.models import Project
    from crowdweb.core.jobs import runner
    from crowdweb.imports import uploads

    with path.open("rb") as stream:
        source = uploads.start(Project.objects.get(), File(stream, path.name), {}, user=None)
    assert source.job
    while job := runner.holding_up(source.job):
        runner.execute(job.pk)
    source.job.refresh_from_db()
    assert source.job.status == "done", source.job.error
    return source.synsets.get()


def run_case(case: str, home: Path, path: Path) -> None:
    start_django(home)
    from django.urls import reverse

    from crowdweb.core.jobs import broker

    # What a server has loaded before its first upload.
    reverse("home")
    broker.send(0, "bulk")
    wall, cpu = time.perf_counter(), time.process_time()
    (bare_load if case == "bare" else import_file)(path)
    seconds = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps(seconds | {"mb": peak}))


def launch(case: str, home: Path, path: Path) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "benchmarks.imports", "--case", case, str(home), str(path)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def measure(case: str, template: Path, path: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        result = json.loads(
            launch(case, shutil.copytree(template, Path(folder) / "home"), path).communicate()[0]
        )
    print(
        f"{case:8}{path.stem:>10} votes {result['wall']:7.2f} s {result['cpu']:7.2f} s CPU {result['mb']:5.0f} MB"
    )
    return result


def label_meanwhile(home: Path, small: Path, large: Path) -> None:
    from django.test import Client
    from django.urls import reverse

    from crowdweb.accounts.models import User

    synset = import_file(small)
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.create_superuser("expert"))
    waits: dict[str, list[float]] = {"page": [], "label": []}

    def visit() -> None:
        label = [{"image": "n02084071_0.JPEG", "label": ("yes", "no")[len(waits["label"]) % 2]}]
        start = time.perf_counter()
        saved = client.post(f"/api/v1/synsets/{synset.pk}/expert-labels/", label, "application/json")
        middle = time.perf_counter()
        page = client.get(reverse("imports", args=[synset.project_id]))
        assert (saved.status_code < 300, page.status_code) == (True, 200)
        waits["label"].append(middle - start)
        waits["page"].append(time.perf_counter() - middle)

    visit()
    importing = launch("import", home, large)
    while importing.poll() is None:
        visit()
        time.sleep(0.25)
    assert importing.returncode == 0
    for name, (_, *seconds) in waits.items():
        print(
            f"Meanwhile, {len(seconds)} {name}s: median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--votes", type=int, default=1_000_000)
    parser.add_argument("--case", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.case:
        run_case(args.case[0], Path(args.case[1]), Path(args.case[2]))
        return
    with tempfile.TemporaryDirectory() as folder:
        home, small, large = (
            Path(folder) / name for name in ("home", f"{args.votes // 10}.csv", f"{args.votes}.csv")
        )
        write_votes(small, args.votes // 10)
        write_votes(large, args.votes)
        start_django(home)
        from django.core.management import call_command
        from django.db import connection

        from crowdweb.accounts.projects.models import Project

        call_command("migrate", verbosity=0)
        Project.objects.create(name="Benchmark")
        connection.close()
        bare, tenth, whole = (
            measure(c, home, p) for c, p in (("bare", large), ("import", small), ("import", large))
        )
        for name, other, target in (("the bare load", bare, 3), ("a tenth of the votes", tenth, 15)):
            wall, cpu = (whole[clock] / other[clock] for clock in ("wall", "cpu"))
            print(f"{wall:.1f} times as long as {name} ({cpu:.1f} in CPU time; the target is {target})")
        label_meanwhile(home, small, large)
        measure("again", home, large)


if __name__ == "__main__":
    main()
