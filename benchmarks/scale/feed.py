"""Single votes sent to a small synset and to a large one: a burst, then a steady feed."""

import sqlite3
import statistics
import time
from contextlib import closing
from itertools import count
from typing import Any

from benchmarks.imports import write_votes
from tests.system.installation import Api, Installation

_SMALL, _BURST, _BURSTS = 2000, 40, 5
_STEADY_SECONDS, _STEADY_PAUSE = 60, 0.1
_numbers = count()


def measure(site: Installation, votes: int) -> None:
    api, medians = site.client(), []
    for size in (_SMALL, votes):
        project = api.new_project(f"{size} votes")
        write_votes(path := site.folder / "votes.csv", size)
        (synset,) = api.load(project, path, synset="cat")
        before = _stored(site)
        seconds = [_burst(api, synset)]
        grown = (_stored(site) - before) / _BURST
        seconds += [_burst(api, synset) for _ in range(_BURSTS - 1)]
        assert api.get(f"synsets/{synset['id']}/")["votes"] == size + _BURST * _BURSTS
        medians.append(statistics.median(seconds))
        print(
            f"a burst of {_BURST} at {size:,} votes: counted in {medians[-1]:.2f} s ({min(seconds):.2f} to "
            f"{max(seconds):.2f}); the first stored {grown / 1e6:.3f} MB a vote",
            flush=True,
        )
    print(f"{medians[1] / medians[0]:.2f} times as long")
    _steady(site, api, synset)


def _send(api: Api, synset: dict[str, Any]) -> dict[str, int]:
    number = next(_numbers)
    vote = {"image": f"n02084071_{number % 400}.JPEG", "worker": f"live{number}", "label": "yes"}
    return api.post(f"projects/{synset['project']}/votes/", [vote | {"synset": synset["name"]}])


def _burst(api: Api, synset: dict[str, Any]) -> float:
    """From the first request until every reply's job is done."""
    time.sleep(2)  # Past the rest that follows a count.
    started = time.monotonic()
    replies = [_send(api, synset) for _ in range(_BURST)]
    api.wait(replies[-1])
    seconds = time.monotonic() - started
    assert all(api.get(f"jobs/{reply['job']}/")["status"] == "done" for reply in replies)
    api.settle(synset["project"])
    return seconds


def _steady(site: Installation, api: Api, synset: dict[str, Any]) -> None:
    sizes, sent = [_stored(site)], 0
    for _ in range(4):
        end = time.monotonic() + _STEADY_SECONDS / 4
        while time.monotonic() < end:
            _send(api, synset)
            sent += 1
            time.sleep(_STEADY_PAUSE)
        sizes.append(_stored(site))
    listed = ", ".join(f"{size / 1e6:.0f}" for size in sizes)
    print(f"a steady feed of {sent} votes in {_STEADY_SECONDS} s; MB in use at each quarter: {listed}")


def _stored(site: Installation) -> int:
    """The bytes of the database's pages that are in use."""
    with closing(sqlite3.connect(site.home / "crowdweb.sqlite3", timeout=60)) as connection:
        pages, free, size = (
            connection.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size
