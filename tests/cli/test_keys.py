import pytest

from tests.readers.commands import crowdweb


@pytest.fixture
def votes(tmp_path):
    """In each of two synsets, image n has n yes votes of 5."""
    rows = [
        f"{s},{n},w{w},{'yes' if w < n else 'no'}\n"
        for s in ("cat", "dog")
        for n in range(6)
        for w in range(5)
    ]
    (tmp_path / "votes.csv").write_text("synset,image,worker,label\n" + "".join(rows))
    return tmp_path / "votes.csv"


def test_each_synset_gives_its_most_contentious_images(votes):
    assert crowdweb("keys", votes, "--count", 2).out.splitlines() == [
        "synset,image,majority,votes,contention",
        "cat,2,no,5,6",
        "cat,3,yes,5,6",
        "dog,2,no,5,6",
        "dog,3,yes,5,6",
    ]


def test_a_small_synset_gives_all_it_has(votes):
    assert [row["synset"] for row in crowdweb("keys", votes, "--only", "dog").rows] == ["dog"] * 6


def test_refusals(votes):
    assert "--count" in crowdweb("keys", votes, "--count", 0).refusal
    assert "cat, dog" in crowdweb("keys", votes, "--only", "eel").refusal


def test_truth_that_trains_is_not_asked_about_again(votes, tmp_path):
    header, *lines = votes.read_text().splitlines()
    rows = [f"{line},{'yes' if ',2,' in line else ''}" for line in lines]
    votes.write_text("\n".join([f"{header},gold", *rows]))
    asked = crowdweb("keys", votes, "--truth", "gold", "--truth-use", "train", "--only", "cat").rows
    assert sorted(row["image"] for row in asked) == list("01345")
