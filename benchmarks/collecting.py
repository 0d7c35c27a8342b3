"""A collection under load, on servers that this starts on loopback. All workers and votes are simulated.

    python -m benchmarks.collecting sqlite [--workers 20] [--seconds 30]
    python -m benchmarks.collecting postgres [--workers 200] [--seconds 30]
    python -m benchmarks.collecting sizes [--votes 1000000]

Under load, each worker fetches a picture and answers every two seconds, while counts and runs go on. `sizes`
times whole requests through Django's test client on SQLite, with a thousand votes and a million in turn.
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import tables
from benchmarks.imports import start_django, write_votes
from tests.services import Postgres, Redis
from tests.system.crowd import Crowd, open_collection
from tests.system.installation import Installation
from tests.system.stack import Stack, postgres_settings

PAUSE = 2
SMALL = 1000
#: Workers who each take a batch and answer it, at each size.
REPEATS = 15


def load(database: str, workers: int, seconds: int, folder: Path) -> None:
    with ExitStack() as started:
        if database == "postgres":
            services = [started.enter_context(one) for one in (Postgres(**postgres_settings()), Redis())]
            environment = services[0].environment() | services[1].environment()
            site = started.enter_context(Stack(folder, **environment)).up()
        else:
            site = started.enter_context(Installation(folder))
            site.serve()
        api = site.client()
        collection = open_collection(api, workers * seconds // PAUSE)
        with Crowd(api, collection, workers, PAUSE) as crowd:
            time.sleep(3 * PAUSE)  # Everybody joins and leases at once.
            before = len(crowd.acknowledged)
            time.sleep(seconds)
            rate = (len(crowd.acknowledged) - before) / seconds
        api.settle(collection["project"])

        tables.head(
            f"{workers} workers on {database}", "Route", "Requests", "Median, ms", "95%, ms", "Longest, ms"
        )
        for route, taken in crowd.seconds.items():
            tables.row(route, len(taken), *(f"{1000 * s:.0f}" for s in np.percentile(taken, [50, 95, 100])))
        counted = api.get(f"synsets/{collection['synsets'][0]}/")["votes"]
        failed = api.all(f"projects/{collection['project']}/jobs/", status="failed")
        print(f"\n{rate:.1f} answers a second, of {workers / PAUSE:.0f} offered.")
        print(f"{len(crowd.acknowledged):,} acknowledged, {counted:,} counted.")
        print(f"Lost or doubled: {len(crowd.mismatches())}. Told to ask again: {len(crowd.waits)} times.")
        print(f"Failed requests: {dict(Counter(crowd.failures)) or 0}. Failed jobs: {len(failed)}.")


def sizes(votes: int, folder: Path) -> None:
    start_django(folder)
    from django.core.management import call_command
    from django.test import Client

    from crowdweb.accounts.projects.models import Project
    from crowdweb.collecting import joining, managing
    from crowdweb.synsets.models import Image, Synset
    from tests import factories

    call_command("migrate", verbosity=0)
    project = Project.objects.create(name="Benchmark")
    collections = {}
    for size in (SMALL, votes):
        write_votes(path := folder / f"{size}.csv", size)
        factories.import_text(project, path.read_text(), synset=str(size))
        synset = Synset.objects.visible().get(name=size)
        Image.objects.update(location="http://127.0.0.1/never-fetched.jpg")
        collections[size] = managing.start([synset], user=None, budget=10**6, confidence=0.999999)

    taken: dict[tuple[str, int], list[float]] = defaultdict(list)

    def timed(client: Client, route: str, size: int, answers: Any = None) -> Any:
        url, start = f"/api/v1/collect/{collections[size].link}/{route}/", time.perf_counter()
        response = client.post(url, answers, "application/json") if answers else client.get(url)
        taken[route, size].append(1000 * (time.perf_counter() - start))
        assert response.status_code == 200, response.content
        return response.json()

    for _ in range(REPEATS):
        for size, collection in collections.items():
            client = Client(
                headers={"Host": "localhost", "Authorization": f"Bearer {joining.join(collection)}"}
            )
            tasks = timed(client, "next", size)["tasks"]
            assert tasks
            for task in tasks:
                timed(client, "answers", size, [{"task": task["task"], "label": "yes"}])
    tables.head("The median request", "Route", f"{SMALL:,} votes, ms", f"{votes:,} votes, ms", "Ratio")
    for route in ("next", "answers"):
        small, large = (np.median(taken[route, size]) for size in collections)
        tables.row(route, f"{small:.1f}", f"{large:.1f}", f"{large / small:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["sqlite", "postgres", "sizes"])
    parser.add_argument("--workers", type=int)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--votes", type=int, default=1_000_000)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if asked.what == "sizes":
            sizes(asked.votes, Path(folder))
        else:
            workers = asked.workers or (200 if asked.what == "postgres" else 20)
            load(asked.what, workers, asked.seconds, Path(folder))


if __name__ == "__main__":
    main()
