"""What a run with many choices costs the server, beside the library alone: `python -m benchmarks.choices`"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

#: Choices, votes and workers.
SIZES = ((100, 7_500, 2_400), (100, 75_000, 24_000), (1_000, 60_000, 3_000))
_RUN = """
import resource
from crowdweb.core.jobs import runner
from crowdweb.runs import scheduler
from crowdweb.synsets.models import Synset
runner.execute(scheduler.start(Synset.objects.visible().get(), user=None).job_id)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""

_ALONE = """
import resource
from aggregation import aggregate
aggregate("votes.csv")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def simulated_votes(choices: int, votes: int, workers: int) -> str:
    chance = np.random.default_rng(0)
    image, worker = np.arange(votes) // 3, chance.integers(workers, size=votes)
    right = chance.random(votes) < chance.uniform(0.3, 0.95, workers)[worker]
    label = np.where(right, image % choices, chance.integers(choices, size=votes))
    return "image,worker,label\n" + "".join(map("i{},w{},c{}\n".format, image, worker, label))


def measure(size: tuple[int, int, int]) -> str:
    with tempfile.TemporaryDirectory() as home:

        def crowdweb(*arguments: str) -> str:
            command = [str(Path(sys.executable).with_name("crowdweb")), *arguments]
            return subprocess.check_output(
                command, env=os.environ | {"CROWDWEB_HOME": home}, cwd=home, text=True
            )

        Path(home, "votes.csv").write_text(simulated_votes(*size))
        crowdweb("migrate", "-v0")
        crowdweb("import_votes", "votes.csv", "--project", "Simulated")
        started = time.perf_counter()
        peak = float(crowdweb("shell", "--no-imports", "-c", _RUN))
        seconds = time.perf_counter() - started
        alone = float(subprocess.check_output([sys.executable, "-c", _ALONE], cwd=home))
        with closing(sqlite3.connect(Path(home, "crowdweb.sqlite3"))) as database:
            latest = database.execute("SELECT max(arrays_id) FROM runs_run").fetchone()
            query = "SELECT sum(length(data)) FROM synsets_block WHERE arrays_id = ?"
            (stored,) = database.execute(query, latest).fetchone()
    memory = f"{peak:,.0f} MB of memory ({peak / alone:.1f} times the library alone)"
    return f"{memory}, {stored / 1e6:,.1f} MB stored, {seconds:.1f} s"


if __name__ == "__main__":
    for size in SIZES:
        print("{:,} choices, {:,} votes, {:,} workers:".format(*size), measure(size), flush=True)
