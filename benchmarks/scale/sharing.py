"""One project imports and runs many small synsets, while in another an expert labels an image and runs a method."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks.scale.timing import best
from tests.system.installation import Api, Installation
from tests.system.votes import vote_file

_IMAGES, _IDLE_TRIES, _PAUSE = 500, 9, 2


def measure(site: Installation, votes: Path, command: str | None) -> None:
    """`command` is a `crowdweb` program whose `aggregate` on the same file is timed for comparison."""
    api = site.client()
    (small,) = api.load(api.new_project("Small"), vote_file(_IMAGES))
    turns = _label_and_run(api, small)
    idle = statistics.median(next(turns) for _ in range(_IDLE_TRIES))

    project, started, busy = api.new_project("Large"), time.monotonic(), []
    job = api.upload(project, votes)
    while api.get(f"projects/{project}/jobs/", status="pending", limit=1)["results"]:
        busy.append(next(turns))
        time.sleep(_PAUSE)
    seconds = time.monotonic() - started
    synsets, jobs = api.all("synsets/", project=project, limit=5000), api.all(f"projects/{project}/jobs/")
    assert api.wait(job) and {job["status"] for job in jobs} == {"done"}
    print(
        f"{sum(synset['votes'] for synset in synsets):,} votes in {len(synsets):,} synsets imported and run in "
        f"{seconds:.0f} s, as {len(jobs):,} jobs"
    )
    print(
        f"a label, then a small run: idle {idle:.2f} s; meanwhile, over {len(busy)} tries, median "
        f"{statistics.median(busy) / idle:.1f} times that, worst {max(busy) / idle:.1f} times"
    )
    download, _ = best(lambda: api.request("GET", f"projects/{project}/labels/?format=csv").content)
    print(f"the project's labels as CSV: {download:.1f} s", flush=True)
    if command:
        arguments = [command, "aggregate", str(votes), "--out", str(site.folder / "labels.csv")]
        alone, _ = best(lambda: subprocess.run(arguments, env=site.environment, check=True), 1)
        print(f"{command} aggregate: {alone:.0f} s; the server takes {seconds / alone:.2f} times that")


def _label_and_run(api: Api, synset: dict[str, Any]) -> Iterator[float]:
    """The seconds of each try. An answer that is no success raises."""
    for number in count():
        label = {"image": f"cat/{number % _IMAGES}.jpg", "label": "no" if number // _IMAGES % 2 else "yes"}
        started = time.monotonic()
        api.post(f"synsets/{synset['id']}/expert-labels/", [label])
        api.wait(api.post(f"synsets/{synset['id']}/runs/", {}))
        yield time.monotonic() - started
