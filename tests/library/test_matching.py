import itertools
import unicodedata

import pytest

from aggregation.matches import Name, group_of, match_keys


def nfd(text):
    return unicodedata.normalize("NFD", text)


def misread(text, encoding):
    return text.encode(encoding).decode("cp437")


HASH = "0f" * 16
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
    "a screenshot": (
        ["/data/upload/7/1a2b3c4d-at_9.41AM.png"],
        ["at 9.41\u202fAM.png"],
        ["at 9.41\u202fAM.png"],
    ),
    "accents apart": (["pêche/été.jpg"], [nfd("pêche/été.jpg"), nfd("mûre/été.jpg")], [nfd("pêche/été.jpg")]),
    "accents apart in an address": (["https://localhost/e%CC%81.jpg"], ["é.jpg", "e.jpg"], ["é.jpg"]),
    "syllables apart": (["사과1"], [nfd("사과1.jpg"), nfd("사진1.jpg")], [nfd("사과1.jpg")]),
    "another accent": (["pêche.jpg"], ["péche.jpg", "peche.jpg"], [None]),
    "a plus for a space": (
        ["https://localhost/a+1/red+picture.jpg"],
        ["a 2/red picture.jpg", "a 1/red picture.jpg"],
        ["a 1/red picture.jpg"],
    ),
    "a true plus first": (
        ["s3://b/a+b.jpg", "s3://b/c%2B%2B+1.jpg"],
        ["a b.jpg", "a+b.jpg", "c++ 1.jpg"],
        ["a+b.jpg", "c++ 1.jpg"],
    ),
    "a suffix": (
        ["/data/upload/my_picture_d1f0QaY.jpg", "/data/upload/3/IMG_1234567_abcdefg.jpg"],
        ["my picture.jpg", "my.jpg", "IMG_1234567.jpg"],
        ["my picture.jpg", "IMG_1234567.jpg"],
    ),
    "an upload that needed none": (["/data/upload/my_cat.jpg"], ["my cat.jpg"], ["my cat.jpg"]),
    "an upload that ends in a word": (
        ["/data/upload/my_picture.jpg"],
        ["my.jpg", "my picture.jpg"],
        ["my picture.jpg"],
    ),
    "a suffix with no folder": (["cat_d1f0QaY.jpg"], ["cat.jpg"], ["cat.jpg"]),
    "a suffix on the file": (["cat.jpg"], ["cat_d1f0QaY.jpg"], ["cat_d1f0QaY.jpg"]),
    "a word is no suffix": (
        ["a_cropped.jpg", "b_topLeft.jpg", "c_0000012.jpg", "d_FRAME01.jpg"],
        ["a.jpg", "b.jpg", "c.jpg", "d.jpg"],
        [None] * 4,
    ),
    "two suffixes are two pictures": (["cat_d1f0QaY.jpg"], ["cat_Yc3YfYa.jpg"], [None]),
    "two suffixes for one file": (["cat_d1f0QaY.jpg", "cat_Yc3YfYa.jpg"], ["cat.jpg"], [None, None]),
    "the file's own image first": (
        ["/data/upload/cat.jpg", "/data/upload/cat_d1f0QaY.jpg"],
        ["cat.jpg"],
        ["cat.jpg", None],
    ),
    "Roboflow": ([f"my-cat-1-_png.rf.{HASH}.jpg"], ["my cat (1).png", "my cat (2).png"], ["my cat (1).png"]),
    "Roboflow twice": ([f"train/7_JPG.rf.{HASH}_jpg.rf.{HASH}.jpg"], ["7.JPG"], ["7.JPG"]),
    "Roboflow's files": (
        ["7", "8"],
        [f"7_jpg.rf.{HASH}.jpg", f"8_jpg.rf.{HASH}.jpg", f"8_jpg.rf.{HASH[::-1]}.jpg"],
        [f"7_jpg.rf.{HASH}.jpg", None],
    ),
    "a code page in the folder": (
        ["кот/1.jpg"],
        [misread("пёс/1.jpg", "cp866"), misread("кот/1.jpg", "cp866")],
        [misread("кот/1.jpg", "cp866")],
    ),
    "two code pages fit": (
        ["猫", "猫".encode("gbk").decode("big5")],
        [misread("猫.jpg", "gbk")],
        [None, None],
    ),
    "a name that was read right": (["猫"], ["猫".encode("gbk").decode("big5") + ".jpg"], [None]),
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


def test_the_quick_way_to_a_names_group_is_exact():
    parts = ("", "1A2b3c4d-", "Cat", "_", "-7", "_aB3dE5f", "-1234567", "/", ".JPG", ".rf." + HASH, "é")
    for text in map("".join, itertools.product(("", "https://"), parts, parts, parts, parts)):
        assert group_of(text) == Name.of(text).group, text
