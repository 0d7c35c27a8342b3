import os
import unicodedata
import zipfile

import pytest

from aggregation import InputError
from aggregation.matches import match_keys
from aggregation.pixels import archives
from aggregation.readers import Limits, inspect
from tests.web.importing import zipped

NAMES = {
    "utf-8": "pêche açaí 苹果 사과",
    "cp437": "käse größe müller",
    "cp850": "maçã limão piña smørbrød",
    "cp852": "jabłko śliwka żółw",
    "cp857": "şeftali ağaç ışık",
    "cp866": "яблоко слива кошка собака птица",
    "cp1251": "яблоко слива кошка",
    "cp1252": "pêche mûre œuf",
    "cp932": "りんご 表 ソース スクリーンショット 写真",
    "gbk": "苹果 香蕉 照片 小猫",
    "cp949": "사과 고양이 사진 강아지 나무",
    "cp950": "蘋果 香蕉 功能 小貓",
    "cp874": "แมว สุนัข รูปภาพ",
}


def unflagged(files, encoding):
    """A ZIP as Windows and macOS write one: the names in their own encoding, with no flag to say which."""

    class Entry(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    return zipped({Entry(name): content for name, content in files.items()})


def paths_in(tmp_path, data):
    (tmp_path / "p.zip").write_bytes(data)
    with archives.find_pictures(tmp_path / "p.zip", "p.zip") as contents:
        return [entry.path for entry in contents.pictures]


@pytest.mark.parametrize("pattern", ["{}.jpg", "photos/img_{}_12.jpg", "{}/1.jpg"])
@pytest.mark.parametrize("encoding", NAMES)
def test_names_in_any_encoding_find_their_images(tmp_path, encoding, pattern):
    words = NAMES[encoding].split()
    for some in (words, *([word] for word in words)):
        keys = [pattern.format(word) for word in some]
        names = [unicodedata.normalize("NFD", key) for key in keys] if encoding == "utf-8" else keys
        found = match_keys(keys, paths_in(tmp_path, unflagged(dict.fromkeys(names, b""), encoding)))
        assert [found[key].picture for key in keys] == list(range(len(keys)))


@pytest.mark.parametrize("encoding", ["utf-8", "cp437", "cp866", "cp932", "cp949"])
def test_names_are_readable_with_no_key_to_go_by(tmp_path, encoding):
    names = [f"{word}.jpg" for word in NAMES[encoding].split()]
    assert paths_in(tmp_path, unflagged(dict.fromkeys(names, b""), encoding)) == names


def test_a_folder_that_was_unpacked_from_windows_keeps_its_names(tmp_path):
    keys = ["苹果1.jpg", "香蕉1.jpg"]
    for key in keys:
        (tmp_path / os.fsdecode(key.encode("gbk"))).write_text(key)
    entries = archives.in_folder(tmp_path)
    found = match_keys(keys, [entry.path for entry in entries])
    assert [entries[found[key].picture].read(1).decode() for key in keys] == keys


@pytest.mark.parametrize("shape", ["flat", "nested", "miscounted"])
def test_a_zip_of_too_many_files_is_refused_before_they_are_listed(tmp_path, monkeypatch, shape):
    files = {f"{n}.png": b"" for n in range(9)}
    votes = {"votes.csv": "image,worker,label\n1,a,cat\n"}
    if shape == "nested":
        inner = zipped(dict.fromkeys(list(files)[:4], b""))
        data = zipped(votes | {"0.png": b"", "a.zip": inner, "b.zip": inner}, zipfile.ZIP_DEFLATED)
    else:
        data = zipped(votes | files | {"a/": b"", "b/": b""})
    if shape == "miscounted":
        data = data[:-14] + b"\1\0\1\0" + data[-10:]
    monkeypatch.setenv("CROWDWEB_MAX_ZIP_FILES", "12")
    assert len(paths_in(tmp_path, data)) == 9 and inspect(
        tmp_path / "p.zip", limits=Limits.from_environment()
    )
    monkeypatch.setenv("CROWDWEB_MAX_ZIP_FILES", "11")
    if shape != "nested":
        monkeypatch.delattr(zipfile, "ZipFile")
    for read in (
        lambda: paths_in(tmp_path, data),
        lambda: inspect(tmp_path / "p.zip", limits=Limits.from_environment()),
    ):
        with pytest.raises(InputError, match=r"p\.zip.*more than 11 files.*CROWDWEB_MAX_ZIP_FILES"):
            read()
