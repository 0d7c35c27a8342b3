"""One large synset: experts labelling while it is imported, then its run and its labels."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from benchmarks.imports import write_votes
from benchmarks.scale.timing import best
from tests.services import wait_for
from tests.system.installation import Api, Installation
from tests.system.load import Expert
from tests.system.votes import vote_file

#: Between one expert's labels. A person takes a second or two.
_PAUSE = 1.0
_IDLE_SECONDS = 20
_IMAGES_EACH = 1000


def measure(site: Installation, votes: int, experts: int) -> None:
    api = site.client()
    project = api.new_project()
    (small,) = api.load(project, vote_file(experts * _IMAGES_EACH))
    team = [Api(site.url, token) for token in _inside(site, "tokens", project, experts)]
    write_votes(path := site.folder / "large.csv", votes)

    def idle() -> None:
        time.sleep(_IDLE_SECONDS)

    def importing() -> None:
        job, started = api.upload(project, path, synset="large")["job"], time.monotonic()
        wait_for(lambda: api.get(f"jobs/{job}/")["finished"], "the import", seconds=3600, every=0.5)
        api.wait(job)
        print(f"import of {votes:,} votes: {time.monotonic() - started:.1f} s")

    for first, meanwhile in ((0, idle), (100, importing)):
        with ExitStack() as labelling:
            at_work = []
            for number, client in enumerate(team):
                own = range(number * _IMAGES_EACH + first, (number + 1) * _IMAGES_EACH)
                expert = Expert(client, small, [f"cat/{image}.jpg" for image in own], _PAUSE)
                at_work.append(labelling.enter_context(expert))
                time.sleep(_PAUSE / experts)
            meanwhile()
        _report(meanwhile.__name__, at_work)

    api.settle(project, seconds=3600)
    large = api.all("synsets/", project=project)[-1]
    _report_run(_inside(site, "run", large["id"]))
    _report_labels(site, api, small, large)


def _report(name: str, experts: list[Expert]) -> None:
    ms = 1000 * np.concatenate([expert.seconds for expert in experts])
    print(
        f"{len(experts)} experts, {name}: {len(ms):,} labels, {sum(len(e.failures) for e in experts)} errors, "
        f"{sum(len(e.lost()) for e in experts)} lost; median {np.median(ms):.0f} ms, "
        f"95th percentile {np.percentile(ms, 95):.0f} ms, worst {ms.max():.0f} ms",
        flush=True,
    )


def _report_run(seconds: dict[str, float]) -> None:
    ratio = (seconds["load"] + seconds["summarise"] + seconds["save"]) / seconds["bare SELECT"]
    parts = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
    print(f"sens-spec run: {parts}; all but the method: {ratio:.2f} times the bare SELECT")


def _report_labels(site: Installation, api: Api, small: dict[str, Any], large: dict[str, Any]) -> None:
    path = f"synsets/{large['id']}/labels/"
    seconds, content = best(lambda: api.request("GET", f"{path}?format=csv").content)
    assert content.count(b"\n") == large["images"] + 1
    bare = _inside(site, "bare_labels", large["id"])
    print(
        f"{large['images']:,} labels as CSV: {seconds:.2f} s; bare query {bare:.2f} s; {seconds / bare:.2f} times"
    )
    for synset in (small, large):
        print(f"memory to stream {synset['images']:,} labels: {_inside(site, 'memory', synset['id']):.1f} MB")

    last, following = path, api.get(path)["next"]
    while following and len((page := api.get(following))["results"]) == 200:
        last, following = following, page["next"]
    first_ms, last_ms = (1000 * best(partial(api.get, url), 30)[0] for url in (path, last))
    print(f"a page of 200 labels: the first {first_ms:.1f} ms, the last {last_ms:.1f} ms")


def _inside(site: Installation, function: str, *arguments: int) -> Any:
    command = [sys.executable, "-m", "benchmarks.scale.inside", function, *map(str, arguments)]
    environment = site.environment | {
        "DJANGO_SETTINGS_MODULE": "crowdweb.settings",
        "CROWDWEB_LOG_LEVEL": "warning",
    }
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
