"""The model of tags beside crowd-kit's BinaryRelevance, on real crowds and at scale.

    python -m benchmarks.tags FOLDER [--images 100000]

FOLDER holds one folder per set, each with votes.csv (image, worker, labels) and truth.csv (image, labels).
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from crowdkit.aggregation import BinaryRelevance, DawidSkene, MajorityVote

from aggregation import aggregate, aggregate_tags
from aggregation.readers import read_answers
from aggregation.simulation.tags import simulate_tags
from benchmarks.tables import head, row, table

Pairs = set[tuple[str, str]]
#: A child's `ru_maxrss` begins at its parent's, so it reads its own peak.
_COMMAND = """
import re, time
from crowdweb.cli import main
main()
print(time.process_time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _read(path: Path) -> pd.DataFrame:
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns={"image": "task"})
    return frame.assign(label=[cell.split("|") if cell else [] for cell in frame["labels"]])


def _pairs(labels: "dict[str, list[str]] | pd.Series") -> Pairs:
    return {(str(image), tag) for image, tags in labels.items() for tag in tags}


def _crowd_kit(path: Path, base: DawidSkene | MajorityVote) -> Pairs:
    return _pairs(BinaryRelevance(base).fit_predict(_read(path)))


def micro_f1(folder: Path) -> list[float]:
    path, truth = folder / "votes.csv", _pairs(_read(folder / "truth.csv").set_index("task")["label"])
    answers = read_answers(path)
    alone = {
        (image, tag)
        for place, tag in enumerate(answers.tags)
        for image, label in aggregate(answers.votes_on(place)).labels.items()
        if label == "yes"
    }
    bases: list[DawidSkene | MajorityVote] = [MajorityVote(), DawidSkene()]
    peers = [_crowd_kit(path, base) for base in bases]
    found = [*peers, alone, _pairs(aggregate_tags(answers).labels)]
    return [2 * len(pairs & truth) / (len(pairs) + len(truth)) for pairs in found]


def at_scale(images: int, scratch: Path) -> None:
    head("Simulated: 100 tags and three answers an image, from the file", "", "Images", "Seconds", "Peak MB")
    path, few = scratch / "votes.csv", images // 50
    simulate_tags(few, 100, few // 20)[0].write_csv(path)
    for name, work in (
        ("BinaryRelevance, Dawid-Skene", lambda: _crowd_kit(path, DawidSkene())),
        ("`aggregate_tags`", lambda: aggregate_tags(path).labels),
    ):
        start = time.process_time()
        work()
        row(name, f"{few:,}", f"{time.process_time() - start:.1f}", "")
    simulate_tags(images, 100, images // 20)[0].write_csv(path)
    command = [sys.executable, "-c", _COMMAND, "aggregate", str(path), "--tags", "--out", os.devnull]
    seconds, peak = subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()
    row("`crowdweb aggregate --tags`", f"{images:,}", f"{float(seconds):.1f}", int(peak) // 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = sorted(path.parent for path in args.folder.glob("*/truth.csv"))
    columns = (
        "BinaryRelevance, majority",
        "BinaryRelevance, Dawid-Skene",
        "`auto`, each tag alone",
        "`--tags`",
    )
    table("Micro F1", columns, sets, micro_f1)
    with TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        at_scale(args.images, Path(scratch))


if __name__ == "__main__":
    main()
