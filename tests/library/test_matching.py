import pytest

from aggregation.matching import match_keys

CASES = {
    "the same": (["a/1.jpg"], ["b/1.jpg", "a/1.jpg"], ["a/1.jpg"]),
    "by stem": (["7", "8"], ["photos/7.jpg"], ["photos/7.jpg", None]),
    "two files fit": (["1"], ["a/1.jpg", "b/1.jpg"], [None]),
    "an upload": (["/data/upload/7/1a2b3c4d-cat.jpg"], ["x/cat.jpg", "x/dog.jpg"], ["x/cat.jpg"]),
    "an upload with a host": (
        ["http://localhost:8080/data/upload/7/1a2b3c4d-cat.jpg"],
        ["cat.png"],
        ["cat.png"],
    ),
    "a cleaned name": (["/data/upload/7/1a2b3c4d-my_cat_1.jpg"], ["my cat (1).jpg"], ["my cat (1).jpg"]),
    "an escaped name": (["/data/upload/7/1a2b3c4d-k%C3%A4se.jpg"], ["käse.jpg"], ["käse.jpg"]),
    "a dated name": (
        ["/data/upload/7/1a2b3c4d-20240101-cat.jpg"],
        ["20240101-cat.jpg"],
        ["20240101-cat.jpg"],
    ),
    "the stored name first": (
        ["/data/upload/7/1a2b3c4d-cat.jpg"],
        ["cat.jpg", "1a2b3c4d-cat.jpg"],
        ["1a2b3c4d-cat.jpg"],
    ),
    "two uploads of one name": (
        ["/data/upload/7/1a2b3c4d-cat.jpg", "/data/upload/7/99999999-cat.jpg"],
        ["cat.jpg"],
        [None, None],
    ),
    "a local file": (["/data/local-files/?d=set%201/a/1.jpg"], ["a/1.jpg", "b/1.jpg"], ["a/1.jpg"]),
    "a stored file": (
        ["/storage-data/uploaded/?filepath=upload/7/1a2b3c4d-cat.jpg"],
        ["cat.jpg"],
        ["cat.jpg"],
    ),
    "a date is no random prefix": (["20240101-cat.jpg"], ["20240202-cat.jpg", "cat.jpg"], [None]),
    "only uploads are cleaned": (["a_1.jpg"], ["a (1).jpg"], [None]),
}


@pytest.mark.parametrize("case", CASES)
def test_keys_find_their_files(case):
    keys, paths, expected = CASES[case]
    found = {key: paths[m.picture] for key, m in match_keys(keys, paths).items() if m.picture is not None}
    assert [found.get(key) for key in keys] == expected


def test_an_address_goes_before_a_row_number():
    found = match_keys(["1"], ["1.jpg", "cat.jpg"], {"1": "https://localhost/cat.jpg"})
    assert found["1"].picture == 1


def test_a_doubt_names_the_files():
    assert match_keys(["1"], ["a/1.jpg", "b/1.jpg"])["1"].doubt == "it could be a/1.jpg or b/1.jpg"
