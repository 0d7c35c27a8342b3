import json
import os
import subprocess
import sys

import pytest

from tests.readers.commands import crowdweb
from tests.support import ROOT

BATCH = """\
WorkerId,AssignmentStatus,Input.image,Answer.pet,Answer.colour
w1,Approved,a.jpg,猫,red
w2,Rejected,a.jpg,dog,red
w2,Submitted,b.jpg,,blue
"""


@pytest.fixture
def batch(tmp_path):
    (tmp_path / "batch.csv").write_text(BATCH, encoding="utf-8")
    return tmp_path / "batch.csv"


def test_it_prints_utf8_json_in_any_locale_and_writes_nothing(batch, tmp_path):
    ran = subprocess.run(
        [
            sys.executable,
            "-c",
            "from crowdweb.cli import main; main()",
            "inspect",
            batch,
            "--question",
            "pet",
        ],
        env=os.environ
        | {"PYTHONIOENCODING": "ascii", "PYTHONPATH": str(ROOT), "CROWDWEB_HOME": str(tmp_path / "h")},
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    expected = {"format": "mturk", "votes": 1, "images": 1, "workers": 1, "labels": {"猫": 1}}
    expected["skipped"] = {"no answer": 1, "rejected": 1}
    assert json.loads(ran.stdout).items() >= expected.items()
    assert list(tmp_path.iterdir()) == [batch]


def test_its_refusal_lists_the_questions(batch):
    ran = crowdweb("inspect", batch)
    assert ran.out == ""
    assert all(word in ran.refusal for word in ("--question", "Answer.colour", "Answer.pet"))


def test_a_mapping_is_json_or_a_file_and_flags_override_it(batch, tmp_path):
    text = '{"question": "pet", "answers": {"red": "warm"}}'
    (tmp_path / "mapping.json").write_text(text)
    for mapping in (text, tmp_path / "mapping.json"):
        ran = crowdweb("inspect", batch, "--mapping", mapping, "--question", "colour", "--details")
        assert json.loads(ran.out)["labels"] == {"blue": 1, "warm": 1}
        assert json.loads(ran.out)["answers"] == {"blue": 1, "red": 2}


@pytest.mark.parametrize(
    ("mapping", "cause"), [("{", "not valid JSON"), ("[]", "JSON object"), ("nowhere.json", "nowhere.json")]
)
def test_a_bad_mapping(batch, mapping, cause):
    assert cause in crowdweb("inspect", batch, "--mapping", mapping).refusal


def test_a_missing_file(tmp_path):
    assert "gone.csv: No such file" in crowdweb("inspect", tmp_path / "gone.csv").refusal


def test_limits_come_from_the_environment(batch, monkeypatch):
    monkeypatch.setenv("CROWDWEB_MAX_CHOICES", "1")
    assert "CROWDWEB_MAX_CHOICES" in crowdweb("inspect", batch, "--question", "colour").refusal
