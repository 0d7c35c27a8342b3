"""What a run with many choices costs the server: `python -m benchmarks.choices [OTHER_PYTHON]`

OTHER_PYTHON is an interpreter that has another release of Crowdweb, to measure beside this one.
"""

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


def simulated_votes(choices: int, votes: int, workers: int) -> str:
    chance = np.random.default_rng(0)
    image, worker = np.arange(votes) // 3, chance.integers(workers, size=votes)
    right = chance.random(votes) < chance.uniform(0.3, 0.95, workers)[worker]
    label = np.where(right, image % choices, chance.integers(choices, size=votes))
    return "image,worker,label\n" + "".join(map("i{},w{},c{}\n".format, image, worker, label))


def measure(python: str, size: tuple[int, int, int]) -> str:
    with tempfile.TemporaryDirectory() as home:

        def crowdweb(*arguments: str) -> str:
            command = [str(Path(python).with_name("crowdweb")), *arguments]
            return subprocess.check_output(
                command, env=os.environ | {"CROWDWEB_HOME": home}, cwd=home, text=True
            )

        Path(home, "votes.csv").write_text(simulated_votes(*size))
        crowdweb("migrate", "-v0")
        crowdweb("import_votes", "votes.csv", "--project", "Simulated")
        started = time.perf_counter()
        peak = float(crowdweb("shell", "--no-imports", "-c", _RUN))
        seconds = time.perf_counter() - started
        with closing(sqlite3.connect(Path(home, "crowdweb.sqlite3"))) as database:
            latest = database.execute("SELECT max(arrays_id) FROM runs_run").fetchone()
            query = "SELECT sum(length(data)) FROM synsets_block WHERE arrays_id = ?"
            (stored,) = database.execute(query, latest).fetchone()
    return f"{peak:,.0f} MB of memory, {stored / 1e6:,.1f} MB stored, {seconds:.1f} s"


if __name__ == "__main__":
    for number, size in enumerate(SIZES):
        print(
            "{:,} choices, {:,} votes, {:,} workers:".format(*size), measure(sys.executable, size), flush=True
        )
        if sys.argv[1:] and number == 0:  # Release 1.0 runs out of memory on the others, or refuses them.
            print("  the other release:", measure(sys.argv[1], size), flush=True)
