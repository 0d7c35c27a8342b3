"""Many synsets in one file: the import, then every synset's run on one Celery worker and on two."""

import re
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import redis

from aggregation import methods, simulation
from tests.services import wait_for
from tests.system.installation import Api
from tests.system.load import query
from tests.system.stack import Stack

#: What the simulation gives an image on average.
_VOTES_PER_IMAGE = 3.42


def write_votes(path: Path, votes: int, synsets: int) -> tuple[int, int]:
    """A simulated crowd for each synset. Gives the numbers of votes and images."""
    written = images = 0
    with path.open("w") as file:
        file.write("synset,image,worker,label,time\n")
        for number in range(synsets):
            size = int(np.ceil((votes - written) / (synsets - number) / _VOTES_PER_IMAGE))
            crowd, name = simulation.confusing(images=size, seed=number).votes, f"n{number:08}"
            assert crowd.time is not None
            times = np.datetime_as_string(crowd.time.astype("datetime64[s]"), timezone="UTC")
            columns = (crowd.image, (crowd.worker + 37 * number) % 20_000, crowd.choice, times)
            file.writelines(
                f"{name},{name}_{image}.JPEG,A{worker:013X},{crowd.choices[choice]},{when}\n"
                for image, worker, choice, when in zip(*(c.tolist() for c in columns), strict=True)
            )
            written, images = written + len(crowd), images + len(crowd.images)
    return written, images


def measure(stack: Stack, servers: dict[str, int], votes: int, synsets: int) -> None:
    path, api = stack.folder / "votes.csv", stack.client()
    votes, images = write_votes(path, votes, synsets)
    print(f"{votes:,} votes on {images:,} images in {synsets:,} synsets, {path.stat().st_size / 1e6:,.0f} MB")
    peaks: Counter[str] = Counter()
    stop = threading.Event()
    threading.Thread(target=_watch_memory, args=(stack, servers, peaks, stop), daemon=True).start()

    project, started = api.new_project(), time.monotonic()
    job = api.upload(project, path)
    print(f"upload: {time.monotonic() - started:.0f} s", flush=True)
    path.unlink()
    seconds = _wait(stack, f"id = {job['job']}")
    assert api.wait(job)["attempts"] == 1
    print(f"import: {seconds:.0f} s, {votes / seconds:,.0f} votes/s", flush=True)
    assert sum(synset["votes"] for synset in api.all("synsets/", project=project)) == votes

    # The import has queued every synset's run.
    first = _wait(stack, "kind = 'run'")
    print(f"{methods.DEFAULT} after the import, on 1 Celery worker: {first:.1f} s", flush=True)
    print(f"database: {query(stack, 'SELECT pg_database_size(current_database())') / 1e9:.2f} GB")
    # The two passes that are compared start in the same way, with no import just before.
    one = _run_all(stack, api, project, synsets)
    stack.launch("bulk")
    with redis.Redis.from_url(stack.environment["REDIS_URL"]) as broker:
        wait_for(lambda: broker.info()["blocked_clients"] == 3, "the second Celery worker")
    two = _run_all(stack, api, project, synsets)
    print(f"again on 1 Celery worker: {one:.1f} s; on 2: {two:.1f} s, {one / two:.2f} times as fast")
    assert not query(stack, "SELECT count(*) FROM core_job WHERE status != 'done'")
    stop.set()
    print("peak memory of a process:", ", ".join(f"{name} {kb / 1024:.0f} MB" for name, kb in peaks.items()))


def _run_all(stack: Stack, api: Api, project: int, synsets: int) -> float:
    done = "SELECT count(*) FROM runs_run WHERE arrays_id IS NOT NULL"
    before = query(stack, done)
    # As if an expert had labelled an image in each.
    query(stack, "UPDATE synsets_synset SET revision = revision + 1 RETURNING id")
    group = api.post(f"projects/{project}/runs/")["job"]
    seconds = _wait(stack, f"id = {group}")
    api.wait(group)
    assert query(stack, done) == before + synsets
    return seconds


def _wait(stack: Stack, which: str) -> float:
    """The seconds from the first of these jobs' start to the last one's end."""
    pending = f"SELECT count(*) FROM core_job WHERE {which} AND finished IS NULL"
    wait_for(lambda: not query(stack, pending), "the jobs", seconds=7200, every=2)
    return query(stack, f"SELECT max(finished) - min(started) FROM core_job WHERE {which}").total_seconds()


def _watch_memory(stack: Stack, servers: dict[str, int], peaks: Counter[str], stop: threading.Event) -> None:
    """The kernel's own high-water mark of each service's largest process, in kB."""
    while not stop.wait(1):
        for name, pid in [*((process.name, process.pid) for process in stack.processes), *servers.items()]:
            with suppress(OSError):
                for member in (pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()):
                    if mark := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{member}/status").read_text()):
                        peaks[name] = max(peaks[name], int(mark[1]))
