import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from aggregation import read_votes, simulation


def crowdweb(*arguments, cwd):
    command = [sys.executable, "-c", "from crowdweb.cli import main; main()", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("generator", "format"),
    [("simple", "table"), ("dynamic", "mturk"), ("turncoat", "table"), ("confusing", "mturk")],
)
def test_what_it_writes_reads_back(tmp_path, generator, format):
    flags = "--images", "120", "--seed", "3", "--format", format, "--out", "v.csv", "--truth", "t.csv"
    assert crowdweb("simulate", generator, *flags, cwd=tmp_path).returncode == 0
    crowd = getattr(simulation, generator)(images=120, seed=3)

    summary = json.loads(crowdweb("inspect", "v.csv", cwd=tmp_path).stdout)
    assert (summary["format"], summary["votes"], summary["skipped"]) == (format, len(crowd.votes), {})
    assert summary["synsets"][0]["name"] == f"simulated-{generator}"
    votes = read_votes(tmp_path / "v.csv")
    for name in ("images", "workers", "choices", "image", "worker", "choice", "time"):
        assert np.array_equal(getattr(votes, name), getattr(crowd.votes, name)), name
    truth = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [(row["image"], row["label"] == "yes") for row in truth] == list(
        zip(votes.images, crowd.truth, strict=True)
    )


def test_votes_go_to_standard_output(tmp_path):
    done = crowdweb("simulate", "simple", "--images", "4", "--workers", "2", cwd=tmp_path)
    assert len(done.stdout.splitlines()) == 1 + 8
    assert done.stderr == "Simulated 8 votes on 4 images by 2 workers.\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--images", "0"], "images must be from 1"),
        (["--images", "1" + "0" * 30], "images must be"),
        (["--confused", "1.5"], "confused 1.5"),
        (["--out", "t.csv"], "the same file"),
        (["--out", "nowhere/v.csv"], "nowhere/v.csv"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, flags, message):
    done = crowdweb("simulate", "confusing", "--images", "50", "--truth", "t.csv", *flags, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())
