"""`aggregate` and `next` with features and predictions."""

import numpy as np
import pytest

from tests.readers.commands import crowdweb


@pytest.fixture
def files(tmp_path):
    """Odd images are yes. Of 60, the first 40 have two votes, which are split on image 1."""
    rows = [
        f"{n},w{w},{'yes' if n % 2 and (n, w) != (1, 0) else 'no'}\n" for n in range(40) for w in range(2)
    ]
    (tmp_path / "votes.csv").write_text("image,worker,label\n" + "".join(rows))
    features = np.arange(60)[:, None] % 2 + np.random.default_rng(0).normal(0, 0.2, (60, 4))
    np.savez(tmp_path / "f.npz", image=[f"photos/{n}.jpg" for n in range(60)], features=features)
    (tmp_path / "p.csv").write_text(
        "image,yes,no\n" + "".join(f"{n},{n % 2},{1 - n % 2}\n" for n in range(60))
    )
    return tmp_path


@pytest.mark.parametrize(
    ("flag", "name", "key"), [("--features", "f.npz", "photos/41.jpg"), ("--predictions", "p.csv", "41")]
)
def test_images_with_no_vote_are_labelled_and_flagged(files, flag, name, key):
    rows = {row["image"]: row for row in crowdweb("aggregate", files / "votes.csv", flag, files / name).rows}
    assert len(rows) == 60
    assert [rows[key][column] for column in ("label", "majority", "votes", "unvoted")] == [
        "yes",
        "",
        "0",
        "true",
    ]
    assert (rows["1"]["label"], rows["1"]["unvoted"]) == ("yes", "false")


def test_each_of_several_synsets_gets_the_features_of_its_own_images(files):
    lines = (files / "votes.csv").read_text().splitlines()[1:]
    rows = [f"{'a' if number < 50 else 'b'},{line}\n" for number, line in enumerate(lines)]
    (files / "two.csv").write_text("synset,image,worker,label\n" + "".join(rows))
    found = crowdweb("aggregate", files / "two.csv", "--features", files / "f.npz").rows
    assert [row["synset"] for row in found] == ["a"] * 25 + ["b"] * 15


def test_next_puts_the_doubtful_first(files):
    assert [row["image"] for row in crowdweb("next", files / "votes.csv", "--count", 1).rows] == ["1"]
    rows = crowdweb("next", files / "votes.csv", "--features", files / "f.npz").rows
    priorities = [float(row["priority"]) for row in rows]
    assert (len(rows), priorities) == (60, sorted(priorities, reverse=True))


def test_a_flag_is_spelled_out(files):
    assert "unrecognized arguments: --meth" in crowdweb("aggregate", files / "votes.csv", "--meth=tag").err
