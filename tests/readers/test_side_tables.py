import pytest

from aggregation import InputError
from aggregation.readers import read_definitions, read_labels
from tests.readers.layouts import as_zip

WORDS = "n01440764\tpond fish, Piscis stagni\nn01443537\tbowl fish\n"
GLOSS = 'n01440764\t"fish" of still water; green, and slow to bite\nn01443537\ta small fish kept in a bowl\n'


def test_labels_are_read_as_generously_as_votes(file):
    text = "Checked today\n\nTruth;Item;WNID\r\ncat;007;n1\r\n;8;n1\r\nCat;007;n1\r\n0;007;\r\n"
    assert read_labels(file(text.encode("utf-16"))) == [("n1", "007", "cat", 4), ("", "007", "0", 7)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,label\na,cat\nb,cat\na,dog\n", "row 4.*'dog' here and 'cat' in row 2"),
        ("image,colour\na,red\n", "needs the columns"),
        ("image,label\n,cat\n", "row 2.*no image"),
    ],
)
def test_bad_labels(file, text, cause):
    with pytest.raises(InputError, match=f"mine.csv.*{cause}"):
        read_labels(file(text), "mine.csv")


@pytest.mark.parametrize("names", [("words.txt", "gloss.txt"), ("a", "b")])
def test_imagenet_lists_are_told_apart_by_name_or_content(file, names):
    assert read_definitions(file(WORDS, names[0]))[0] == ("n01440764", "pond fish, Piscis stagni", "")
    gloss = '"fish" of still water; green, and slow to bite'
    assert read_definitions(file(GLOSS, names[1]))[0] == ("n01440764", "", gloss)


def test_a_zip_joins_names_and_glosses(file):
    rows = read_definitions(file(as_zip({"words.txt": WORDS, "gloss.txt": GLOSS})))
    assert rows[1] == ("n01443537", "bowl fish", "a small fish kept in a bowl")


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Definition,wnid,Name\nPurrs.,n02121620,cat\n", ("n02121620", "cat", "Purrs.")),
        ("synset,gloss\ncat,Purrs.\n", ("", "cat", "Purrs.")),
        ("synset,gloss\nn02121620,Purrs.\n", ("n02121620", "", "Purrs.")),
        ("n02121620,cat,Purrs.\n", ("n02121620", "cat", "Purrs.")),
    ],
)
def test_tables_of_definitions(file, text, row):
    assert read_definitions(file(text)) == [row]
