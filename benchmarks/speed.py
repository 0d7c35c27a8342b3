"""Speed beside crowd-kit, from a data frame with string keys to a mapping of labels.

    python -m benchmarks.speed

Times are processor seconds. Ours are the median of five runs, and crowd-kit's of `--peer-runs`, as one takes a
minute. Each size of the scaling table runs in a process of its own, whose peak memory includes the frame.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aggregation import aggregate
from benchmarks.tables import head, row

VOTES_PER_IMAGE = 5
WORKERS = 5_000
ROUNDS = 20
SCALED = ("sens-spec", "supervised", "tag")


def crowd(votes: int, *, kinds: bool = False, times: bool = False) -> tuple[pd.DataFrame, dict[str, str]]:
    """Simulated votes in random row order, and 32 expert labels.

    With `kinds`, a tenth of the images are look-alikes that a third of the workers accept.
    """
    rng = np.random.default_rng(0)
    images = votes // VOTES_PER_IMAGE
    truth = rng.random(images) < 0.4
    strides = rng.integers(1, WORKERS // VOTES_PER_IMAGE, (images, VOTES_PER_IMAGE), dtype=np.int32)
    strides[:, 0] = rng.integers(WORKERS, size=images)
    rows = rng.permutation(strides.size).astype(np.int32)
    image, worker = rows // VOTES_PER_IMAGE, (strides.cumsum(axis=1, dtype=np.int32) % WORKERS).ravel()[rows]
    sees = truth[image]
    if kinds:
        sees |= (rng.random(images) < 1 / 6)[image] & (worker % 3 == 0)
    label = sees == (rng.random(len(rows)) < rng.uniform(0.55, 0.95, WORKERS)[worker])
    keys, choices = pd.Index([f"image-{n}.jpg" for n in range(images)]), pd.Index(["no", "yes"])
    columns = {
        "task": keys.take(image),
        "worker": pd.Index([f"worker-{n}" for n in range(WORKERS)]).take(worker),
        "label": choices.take(label.astype(np.int8)),
    }
    if times:
        columns["time"] = 1.7e9 + np.arange(len(rows))
    return pd.DataFrame(columns, copy=False), {keys[n]: choices[int(truth[n])] for n in range(32)}


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    spent = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return statistics.median(spent)


def ours(frame: pd.DataFrame, method: str, **arguments: Any) -> float:
    return seconds(lambda: aggregate(frame, method, **arguments).labels, repeats=5)


def side_by_side(votes: int, peer_runs: int, with_defaults: bool) -> None:
    # Imported here so that it adds nothing to the memory of the scaling runs.
    from crowdkit.aggregation import DawidSkene

    head(
        f"{votes:,} votes, {votes // VOTES_PER_IMAGE:,} images, {WORKERS:,} workers",
        *("Ours", "Seconds", "crowd-kit's `DawidSkene`", "Seconds", "Times as fast"),
    )

    def compare(name: str, our_time: float, model: Any, their_time: float) -> None:
        theirs = f"{len(model.loss_history_)} rounds" + (" (its defaults)" if model.tol > 0 else "")
        row(name, f"{our_time:.2f}", theirs, f"{their_time:.1f}", f"{their_time / our_time:.1f}")

    frame, _ = crowd(votes)
    model = DawidSkene(n_iter=ROUNDS, tol=-np.inf)
    spent = seconds(partial(model.fit_predict, frame), peer_runs)
    compare(f"`sens-spec`, {ROUNDS} rounds", ours(frame, "sens-spec", max_iter=ROUNDS, tol=0), model, spent)
    if not with_defaults:
        return

    model = DawidSkene()
    spent = seconds(partial(model.fit_predict, frame), peer_runs)
    rounds = len(model.loss_history_)
    compare(f"`sens-spec`, {rounds} rounds", ours(frame, "sens-spec", max_iter=rounds, tol=0), model, spent)
    compare("`auto`", ours(frame, "auto"), model, spent)

    frame, expert = crowd(votes, kinds=True, times=True)
    model = DawidSkene()
    spent = seconds(partial(model.fit_predict, frame), peer_runs)
    compare("`auto`, with look-alikes, times and an expert", ours(frame, "auto", expert=expert), model, spent)


def auto_seconds(votes: int) -> list[float]:
    """On plain votes, and then with look-alikes, times and an expert."""
    frame, expert = crowd(votes, kinds=True, times=True)
    return [ours(crowd(votes)[0], "auto"), ours(frame, "auto", expert=expert)]


def beside(votes: int, folder: Path) -> None:
    """`auto` beside that of the package `aggregation` in `folder`."""
    script = f"from benchmarks.speed import auto_seconds; print(*auto_seconds({votes}))"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    theirs = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment).split()
    head(f"`auto` on {votes:,} votes", "Votes", "Seconds", f"Seconds in {folder.name}", "Times as fast")
    names = "Plain", "With look-alikes, times and an expert"
    for name, now, then in zip(names, auto_seconds(votes), map(float, theirs), strict=True):
        row(name, f"{now:.2f}", f"{then:.2f}", f"{then / now:.2f}")


def alone(method: str, votes: int) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    frame, expert = crowd(votes, times=method == "tag")
    spent = ours(frame, method, expert=expert)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return spent, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def scaling(votes: int) -> None:
    head(
        "Ten times the votes and images",
        *(
            "Method",
            f"Seconds at {votes:,}",
            f"Seconds at {10 * votes:,}",
            "Times as long",
            "Peak memory, GB",
        ),
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for method in SCALED:
            small, _ = pool.submit(alone, method, votes).result()
            large, peak = pool.submit(alone, method, 10 * votes).result()
            row(f"`{method}`", f"{small:.2f}", f"{large:.1f}", f"{large / small:.1f}", f"{peak:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the methods beside crowd-kit's Dawid-Skene.")
    parser.add_argument("--votes", type=int, default=1_000_000, help="default: 1000000")
    parser.add_argument("--peer-runs", type=int, default=1, help="default: 1")
    parser.add_argument(
        "--only", choices=["scaling", "peer", "rounds"], help=f"a table, or just the row of {ROUNDS} rounds"
    )
    parser.add_argument("--beside", type=Path, help="only compare auto with the release in this folder")
    args = parser.parse_args()
    votes = args.votes
    if votes < 1000:
        parser.error("--votes must be 1000 or more")
    if args.beside:
        beside(votes, args.beside)
        return
    warnings.filterwarnings("ignore", module="crowdkit")
    # A new process starts with its parent's peak memory, so scaling goes before crowd-kit raises that.
    if args.only in (None, "scaling"):
        scaling(votes)
    if args.only != "scaling":
        side_by_side(votes, args.peer_runs, args.only != "rounds")


if __name__ == "__main__":
    main()
