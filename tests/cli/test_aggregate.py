import pytest

from tests.readers.commands import crowdweb

VOTES = "image,worker,label,truth\n=a,1,-1,1\n=a,2,-1,1\n=a,3,1,1\n007,1,-1,\n007,2,1,\n007,3,,\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def votes(write):
    return write("pets.csv", VOTES)


def labels(ran):
    return {(row["synset"], row["image"]): row["label"] for row in ran.rows}


def test_output_is_exact_and_warnings_go_to_standard_error(votes):
    ran = crowdweb("aggregate", votes, "--method", "majority")
    assert ran.out.splitlines() == [
        "synset,image,label,probability,majority,votes,tie",
        "pets,007,-1,0.5,-1,2,true",
        f"pets,=a,-1,{2 / 3},-1,3,false",
    ]
    assert "no answer (1)" in ran.err


def test_a_threshold_moves_labels_and_the_probability_is_the_labels(votes):
    row = crowdweb("aggregate", votes, "--method", "majority", "--threshold", 0.25).rows[1]
    assert (row["label"], float(row["probability"]), row["majority"]) == ("1", pytest.approx(1 / 3), "-1")


def test_expert_labels_hold_and_strangers_are_reported(votes, write):
    ran = crowdweb("aggregate", votes, "--expert", write("expert.csv", "item,label\n=a,1\nzz,1\n"))
    assert labels(ran)["pets", "=a"] == "1"
    assert "'zz' in row 3" in ran.err


def test_a_truth_column_trains_only_when_asked(votes):
    assert labels(crowdweb("aggregate", votes))["pets", "=a"] == "-1"
    assert labels(crowdweb("aggregate", votes, "--truth-use", "train"))["pets", "=a"] == "1"


def test_each_synset_gets_its_own_expert_labels(write):
    rows = "".join(f"{synset},a,1,no\n{synset},b,1,yes\n" for synset in ("cat", "dog"))
    votes = write("votes.csv", "synset,image,worker,label\n" + rows)
    found = labels(
        crowdweb("aggregate", votes, "--expert", write("e.csv", "synset,image,label\ndog,a,yes\n"))
    )
    assert (found["cat", "a"], found["dog", "a"]) == ("no", "yes")
    assert (
        "synset column"
        in crowdweb("aggregate", votes, "--expert", write("e.csv", "image,label\na,yes\n")).refusal
    )


def test_parameters_reach_the_method(votes):
    ran = crowdweb(
        "aggregate", votes, "--method", "tag", "--window", 2, "--file-order", "--param", "max-iter=5"
    )
    assert (ran.refusal, len(ran.rows)) == (None, 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--method", "best"], "no method 'best'"),
        (["--method", "majority", "--window", "3"], "no parameter 'window'"),
        (["--threshold", "2"], "threshold must be"),
        (["--param", "tol"], "NAME=VALUE"),
        (["--param", "method=x"], "no parameter 'method'"),
    ],
)
def test_bad_flags(votes, flags, cause):
    ran = crowdweb("aggregate", votes, *flags)
    assert ran.out == ""
    assert cause in ran.refusal


def test_out_is_written_whole_or_not_at_all(votes, write, tmp_path):
    out, expert = write("out.csv", "old"), write("expert.csv", "image,label\n=a,eel\n")
    assert "'eel'" in crowdweb("aggregate", votes, "--expert", expert, "--out", out).refusal
    assert out.read_text() == "old"
    assert crowdweb("aggregate", votes, "--out", out).out == ""
    assert out.read_text() == crowdweb("aggregate", votes).out
    assert set(tmp_path.iterdir()) == {votes, out, expert}
    assert (
        "out.csv: No such file" in crowdweb("aggregate", votes, "--out", tmp_path / "no" / "out.csv").refusal
    )
