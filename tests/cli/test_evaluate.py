import csv
import sys

import pytest

from aggregation.methods import METHODS
from crowdweb.cli import main

#: Majority vote says yes, yes, yes, no, no.
BALLOTS = {"a": "yyy", "b": "yyn", "c": "yny", "d": "nny", "e": "nnn"}
TRUTH = "image,label\na,yes\nb,no\nc,no\nd,yes\ne,no\n"


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    def run(*arguments, **files):
        votes = "".join(
            f"{image},w{worker},{'yes' if vote == 'y' else 'no'}\n"
            for image, ballot in BALLOTS.items()
            for worker, vote in enumerate(ballot)
        )
        for name, text in ({"votes": "image,worker,label\n" + votes, "truth": TRUTH} | files).items():
            (tmp_path / f"{name}.csv").write_text(text)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["crowdweb", "evaluate", "votes.csv", *arguments])
        main()
        out, err = capsys.readouterr()
        return [line.split() for line in out.splitlines()], err

    return run


def test_every_method_in_one_table(evaluate):
    (header, *rows), _ = evaluate("--truth", "truth.csv")
    assert " ".join(header) == "method images accuracy precision recall f1 calibration_error seconds"
    assert [row[0] for row in rows] == list(METHODS)
    assert ["majority", "5", "0.400", "0.333", "0.500", "0.400", "0.400"] in [row[:-1] for row in rows]


def test_the_experts_images_train_and_are_not_scored(evaluate):
    expert = "image,label\nb,no\nc,ambiguous\n"
    (_, *rows), err = evaluate("--truth", "truth.csv", "--expert", "expert.csv", expert=expert)
    assert {row[1] for row in rows} == {"4"}
    assert "ran as sens-spec" not in err
    assert "ran as sens-spec" in evaluate("--truth", "truth.csv")[1]


def test_one_method_to_a_file(evaluate, tmp_path):
    printed, _ = evaluate("--truth", "truth.csv", "--method", "majority", "--out", "scores.csv")
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert (printed, row["method"], float(row["precision"])) == ([], "majority", 1 / 3)


def test_a_truth_column_and_several_synsets(evaluate):
    votes = "synset,image,worker,label,right\n" + "".join(
        f"{synset},{image},{worker},{label},{right}\n"
        for worker in ("u", "v")
        for synset, image, label, right in [
            ("s", "a", "yes", "yes"),
            ("s", "b", "no", "no"),
            ("t", "a", "yes", "no"),
        ]
    )
    (_, *rows), _ = evaluate("--truth-column", "right", "--method", "majority", votes=votes)
    assert [row[:4] for row in rows] == [["s", "majority", "2", "1.000"], ["t", "majority", "1", "0.000"]]


def test_binary_methods_are_left_out_with_more_choices(evaluate):
    votes = "image,worker,label\na,w,cat\nb,w,dog\nc,w,fox\n"
    (_, *rows), err = evaluate(
        "--truth", "truth.csv", votes=votes, truth="image,label\na,cat\nb,owl\nz,cat\n"
    )
    assert {row[0] for row in rows} == METHODS.keys() - {"skill", "svd"}
    assert "svd is left out" in err
    assert "'owl' is not one of the choices" in err
    assert "1 of 3 labels were not used" in err


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        ([], {}, "--truth CSV"),
        (["--truth", "truth.csv"], {"truth": "image,label\nz,yes\n"}, "nothing to score"),
        (["--truth", "truth.csv", "--expert", "truth.csv"], {}, "nothing to score"),
        (["--truth", "truth.csv"], {"truth": "image,label\na,1\nb,0\n"}, "not one of the choices: no, yes"),
        (["--truth", "gone.csv"], {}, "gone.csv"),
        (["--truth", "truth.csv", "--method", "magic"], {}, "no method 'magic'"),
    ],
)
def test_bad_input_gets_a_message(evaluate, arguments, files, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(*arguments, **files)
