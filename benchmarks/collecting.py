"""A collection under load, on servers that this starts on loopback. All workers and votes are simulated.

    python -m benchmarks.collecting postgres [--workers 200] [--seconds 30] [--pause 2] [--side PIXELS]
    python -m benchmarks.collecting sqlite [--workers 20] [--beside CHECKOUT] [and the same]
    python -m benchmarks.collecting sizes [--votes 1000000]

Under load, each worker fetches a picture and answers after each pause, while counts and runs go on. Pictures are
tiny, or JPEGs of `--side`. `--beside` puts the same load on another release's source at the same time. `sizes`
times whole requests through Django's test client on SQLite, with a thousand votes and a million in turn.
"""

import argparse
import io
import os
import tempfile
import time
import zipfile
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Photo

from benchmarks import tables
from benchmarks.imports import start_django, write_votes
from tests import photos
from tests.services import Postgres, Redis
from tests.system.crowd import Crowd, open_collection
from tests.system.installation import Installation
from tests.system.stack import Stack, postgres_settings

SMALL = 1000
#: Workers who each take a batch and answer it, at each size.
REPEATS = 15
#: The seconds in which everybody joins and leases at once. Figures are of the time after.
_ARRIVAL = 6
_BITS = 16


def photo_archive(count: int, side: int) -> bytes:
    """Grainy JPEGs, whose number is spelled by black and white squares along the top."""
    grain = Photo.effect_noise((side // 4, side * 3 // 16), 30).resize((side, side * 3 // 4)).convert("RGB")
    buffer, step = io.BytesIO(), side // _BITS
    with zipfile.ZipFile(buffer, "w") as zipped:
        for number in range(count):
            for bit in range(_BITS):
                grain.paste(
                    "white" if number >> bit & 1 else "black", (bit * step, 0, (bit + 1) * step, step)
                )
            with zipped.open(photos.key(number), "w") as file:
                grain.save(file, "JPEG", quality=85)
    return buffer.getvalue()


def number_of_photo(content: bytes) -> int:
    photo = Photo.open(io.BytesIO(content))
    photo.draft("L", (4 * _BITS, 4 * _BITS))
    top, step = np.asarray(photo)[1], photo.width / _BITS
    return sum(int(top[int((bit + 0.5) * step)] > 127) << bit for bit in range(_BITS))


def processor_seconds(site: Installation) -> float:
    """Of `crowdweb serve`, whose one process also does the jobs. Linux only."""
    fields = Path(f"/proc/{site.processes[0].pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def start_sites(asked: argparse.Namespace, folder: Path, started: ExitStack) -> dict[str, Installation]:
    if asked.what == "postgres":
        services = [started.enter_context(one) for one in (Postgres(**postgres_settings()), Redis())]
        environment = services[0].environment() | services[1].environment()
        return {"postgres": started.enter_context(Stack(folder, **environment)).up()}
    sites = {"sqlite": started.enter_context(Installation(folder / "own"))}
    sites["sqlite"].serve()
    if asked.beside:
        peer = Installation(folder / "peer", PYTHONPATH=str(asked.beside.resolve()))
        sites[f"sqlite, {asked.beside}"] = started.enter_context(peer)
        peer.serve(migrated=False)
    return sites


def load(asked: argparse.Namespace, folder: Path) -> None:
    workers = asked.workers or (200 if asked.what == "postgres" else 20)
    images = asked.images or int(workers * asked.seconds / asked.pause)
    zipped = photo_archive(images, asked.side) if asked.side else photos.archive(images)
    number_of = number_of_photo if asked.side else photos.number_of
    with ExitStack() as started:
        sites, crowds = start_sites(asked, folder, started), {}
        for name, site in sites.items():
            api = site.client()
            collection = open_collection(api, images, lambda _: zipped)
            api.settle(collection["project"])
            crowds[name] = Crowd(api, collection, workers, asked.pause, number_of=number_of)

        def readings() -> Any:
            own = asked.what == "sqlite"
            return np.array(
                [(len(crowds[n].acknowledged), own and processor_seconds(sites[n])) for n in sites]
            )

        with ExitStack() as voting:
            for crowd in crowds.values():
                voting.enter_context(crowd)
            time.sleep(_ARRIVAL)
            before = readings()
            arrival = {name: crowd.seconds for name, crowd in crowds.items()}
            for crowd in crowds.values():
                crowd.seconds = defaultdict(list)
            time.sleep(asked.seconds)
            done = readings() - before
        for (name, crowd), (answers, seconds) in zip(crowds.items(), done, strict=True):
            report(f"{workers} workers on {name}", crowd)
            print(f"{answers / asked.seconds:.1f} answers a second, of {workers / asked.pause:.0f} offered.")
            every = list(chain(*arrival[name].values(), *crowd.seconds.values()))
            print(
                f"With the first {_ARRIVAL} s, 95% of requests took under {1000 * np.percentile(every, 95):.0f} ms."
            )
            if seconds:
                print(f"{1000 * seconds / answers:.1f} ms of the server's processor time an answer.")


def report(title: str, crowd: Crowd) -> None:
    api, project = crowd.api, crowd.collection["project"]
    api.settle(project)
    tables.head(title, "Route", "Requests", "Median, ms", "95%, ms", "Longest, ms")
    for route, taken in {**crowd.seconds, "all": list(chain(*crowd.seconds.values()))}.items():
        tables.row(route, len(taken), *(f"{1000 * s:.0f}" for s in np.percentile(taken, [50, 95, 100])))
    counted = api.get(f"synsets/{crowd.collection['synsets'][0]}/")["votes"]
    failed = api.all(f"projects/{project}/jobs/", status="failed")
    print(f"\n{len(crowd.acknowledged):,} acknowledged, {counted:,} counted.")
    print(f"Lost or doubled: {len(crowd.mismatches())}. Told to ask again: {len(crowd.waits)} times.")
    print(f"Failed requests: {dict(Counter(crowd.failures)) or 0}. Failed jobs: {len(failed)}.")


def sizes(votes: int, folder: Path) -> None:
    start_django(folder)
    from django.core.management import call_command
    from django.test import Client

    from crowdweb.accounts.projects.models import Project
    from crowdweb.collecting import controls
    from crowdweb.collecting.workers import sessions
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
        collections[size] = controls.start([synset], user=None, budget=10**6, confidence=0.999999)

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
                headers={"Host": "localhost", "Authorization": f"Bearer {sessions.join(collection)}"}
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
    parser.add_argument("--pause", type=float, default=2)
    parser.add_argument("--images", type=int, help="By default, one for each answer.")
    parser.add_argument("--side", type=int)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--votes", type=int, default=1_000_000)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if asked.what == "sizes":
            sizes(asked.votes, Path(folder))
        else:
            load(asked, Path(folder))


if __name__ == "__main__":
    main()
