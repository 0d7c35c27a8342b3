"""Labels out, on SQLite: `python -m benchmarks.exports project VOTES` and `… pictures 10000 100000`

`project` imports and runs a file of many synsets, then times its downloads and a release, and counts their queries.
`pictures` makes training sets of simulated pictures, and gives the peak memory of each step in its own process.
"""

import argparse
import csv
import hashlib
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django
import numpy as np
import PIL.Image

from benchmarks import tables
from benchmarks.scale.timing import best

_STEPS = ("idle", "split", "download")


def client() -> Any:
    from django.test import Client

    from crowdweb.accounts.models import User

    signed_in = Client(headers={"Host": "localhost"})
    signed_in.force_login(User.objects.get_or_create(username="operator", is_superuser=True)[0])
    return signed_in


def load(name: str, votes: Path) -> Any:
    """Imported and run, unless the home has it already."""
    from django.core.management import call_command

    from crowdweb.accounts.projects.models import Project
    from tests.factories import drain

    call_command("migrate", verbosity=0)
    if not Project.objects.filter(name=name).exists():
        call_command("import_votes", votes, project=name, stdout=io.StringIO(), stderr=io.StringIO())
    drain()
    return Project.objects.get(name=name)


def project(votes: Path) -> None:
    from django.db import connection

    from crowdweb.experts.audits import samples
    from tests.releasing import freeze

    loaded, web = load(votes.name, votes), client()
    labels = f"/api/v1/projects/{loaded.pk}/labels/"

    def measure(name: str, work: Callable[[], Any]) -> Any:
        queries = []
        with connection.execute_wrapper(lambda execute, *call: queries.append(1) or execute(*call)):  # type: ignore[func-returns-value]
            seconds, result = best(work)
        tables.row(name, f"{seconds:.2f}", len(queries) // 3)
        return result

    def pages() -> list[int]:
        sizes, address = [], f"{labels}?limit=1000"
        while address:
            answer = web.get(address).json()
            sizes.append(len(answer["results"]))
            address = answer["next"]
        return sizes

    tables.head(f"{loaded.synsets.count():,} synsets, the best of three", "Work", "Seconds", "Queries")
    rows = list(
        csv.reader(io.StringIO(measure("CSV", lambda: web.get(f"{labels}?format=csv").getvalue()).decode()))
    )
    measure("`csv.writer` on the same rows, from memory", lambda: csv.writer(io.StringIO()).writerows(rows))
    sizes = measure("JSON, in pages of 1,000", pages)
    measure("Needs votes", lambda: web.get(f"/api/v1/projects/{loaded.pk}/needs-votes/").getvalue())
    release = measure("A release", lambda: freeze(loaded, str(time.time_ns())))
    measure("Its CSV", lambda: web.get(f"{labels}?format=csv&release={release}").getvalue())
    measure("Drawing its audit", lambda: samples.start(release, user=None))
    print(f"\n{len(rows) - 1:,} labels in {len(sizes)} pages, of which {sizes.count(1000)} are full")


def pictures(count: int) -> None:
    """Three yes/no synsets that are each asked about every picture."""
    from django.conf import settings

    from crowdweb.synsets import bulk
    from crowdweb.synsets.models import Image, Picture
    from tests.releasing import freeze

    votes, rng = settings.HOME / f"{count}.csv", np.random.default_rng(0)
    rows = (f"s{s},{i}.png,w,{'yes' if i % 3 == s else 'no'}\n" for s in range(3) for i in range(count))
    votes.write_text("synset,image,worker,label\n" + "".join(rows))
    loaded = load(votes.name, votes)
    if not loaded.releases.exists():
        (settings.MEDIA_ROOT / str(count)).mkdir(parents=True, exist_ok=True)
        images, made = dict(Image.objects.filter(image_set__project=loaded).values_list("pk", "key")), []
        for key in images.values():
            path = settings.MEDIA_ROOT / (name := f"{count}/{key}")
            PIL.Image.fromarray(rng.integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(path)
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            made.append(
                Picture(
                    project=loaded, path=key, sha256=digest, file=name, thumbnail=name, width=16, height=16
                )
            )
        stored = Picture.objects.bulk_create(made, batch_size=1000)
        bulk.update(Image, "picture_id", {pk: picture.pk for pk, picture in zip(images, stored, strict=True)})
        freeze(loaded)
    command = [
        sys.executable,
        "-m",
        "benchmarks.exports",
        "--home",
        str(settings.HOME),
        "step",
        str(loaded.pk),
    ]
    tables.row(
        f"{count:,}", *(subprocess.check_output([*command, name], text=True).strip() for name in _STEPS)
    )


def step(project_id: int, name: str) -> None:
    from crowdweb.releases.datasets import plans, recipes
    from crowdweb.releases.models import Release

    release, web = Release.objects.get(project=project_id), client()
    web.get("/api/v1/projects/")  # Loads the modules.
    started = time.perf_counter()
    if name == "split":
        plans.build(recipes.describe(release), lambda share, step: None)
    elif name == "download":
        assert sum(map(len, web.get(f"/api/v1/datasets/{release.datasets.latest('pk').pk}/download/")))
    status = Path("/proc/self/status").read_text()
    print(f"{int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB, {time.perf_counter() - started:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", help="keep what is imported here, to measure it again")
    parser.add_argument("what", choices=("project", "pictures", "step"))
    parser.add_argument("values", nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"CROWDWEB_HOME": args.home or folder, "DJANGO_SETTINGS_MODULE": "crowdweb.settings"}
        os.environ |= {"DATABASE_URL": "", "REDIS_URL": "", "CROWDWEB_S3_BUCKET": ""}
        django.setup()
        if args.what == "project":
            project(Path(args.values[0]))
        elif args.what == "step":
            step(int(args.values[0]), args.values[1])
        else:
            tables.head("A training set's peak memory", "Pictures", "Idle", "Splitting", "The ZIP")
            for count in args.values:
                pictures(int(count))


if __name__ == "__main__":
    main()
