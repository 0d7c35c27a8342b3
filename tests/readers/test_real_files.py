"""Other people's real files, where this machine has them."""

import csv
import json

import pytest

from aggregation import InputError, read_votes
from aggregation.readers import Mapping, inspect, read_labels
from tests.readers.commands import crowdweb
from tests.support import SHARED, needs_shared

pytestmark = needs_shared


@pytest.mark.parametrize(
    ("name", "question", "counts"),
    [
        ("mturk-single.csv", None, (51, 17, 11, 3)),
        ("mturk-categories.csv", None, (300, 100, 78, 7)),
        # 42 of its 1,728 slots are empty. Taken for one more image, they would make 1,690 votes on 563.
        ("mturk-grid.csv", None, (1686, 562, 9, 2)),
        ("mturk-slots-resaved.csv", None, (2418, 723, 36, 3)),
        ("mturk-slots-mixed.csv", None, (490, 100, 17, 2)),
        ("mturk-checkboxes.csv", None, (1152, 384, 33, 2)),
        ("mturk-checkboxes.csv", "link", (1152, 384, 33, 2)),
        ("mturk-radio.csv", "isGoodPoem", (414, 138, 56, 2)),
        ("mturk-rejected.csv", "Answer.isRhyming.*", (454, 286, 117, 2)),
        ("mturk-task-answers.csv", "answer_confidence", (120, 40, 3, 5)),
        ("mturk-command-line.tsv", "stance_group", (1800, 100, 84, 4)),
        ("appen.csv", "selected_answer", (60, 3, 24, 1)),
        ("toloka.tsv", None, (187, 46, 64, 4)),
        ("zooniverse.csv", None, (90, 30, 4, 2)),
        ("label-studio.json", "gender", (1, 1, 1, 1)),
    ],
)
def test_exports(name, question, counts):
    summary = inspect(SHARED / "exports" / name, Mapping(question=question))
    assert (summary["votes"], summary["images"], summary["workers"], len(summary["labels"])) == counts


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mturk-boxes.csv", "bounding boxes"),
        ("mturk-shifted.csv", "SubmitTime holds the status"),
        ("toloka-no-workers.csv", "no worker column"),
        ("sagemaker-output.manifest", "consolidated labels"),
    ],
)
def test_refusals(name, cause):
    with pytest.raises(InputError, match=cause):
        inspect(SHARED / "exports" / name)


@pytest.mark.parametrize("path", sorted(SHARED.glob("crowds/*/votes.csv")), ids=lambda path: path.parent.name)
def test_crowds(path):
    with path.open(encoding="utf-8") as stream:
        pairs = {(row["item"], row["worker"]) for row in csv.DictReader(stream)}
    votes = read_votes(path)
    assert {
        (votes.images[i], votes.workers[w]) for i, w in zip(votes.image, votes.worker, strict=True)
    } == pairs
    assert read_labels(path.with_name("truth.csv"))


SAMPLES = [
    pytest.param([path.parent / name for name in case["files"]], case, id=case["files"][0])
    for path in sorted(SHARED.glob("*samples/expected.json"))
    if path.parent.name != "picture-samples"
    for case in json.loads(path.read_text())
]


@pytest.mark.parametrize(("files", "case"), SAMPLES)
def test_samples(files, case):
    flags, unaided = case.get("flags", []), crowdweb("inspect", *files)
    if unaided.refusal:
        assert flags[0].partition("=")[0].replace("label", "question") in unaided.refusal
    for out in filter(None, [unaided.out, crowdweb("inspect", *files, *flags).out or "{}"]):
        read = json.loads(out)
        assert {name: read.get(name, len(read["labels"])) for name in case["right"]} == case["right"]
