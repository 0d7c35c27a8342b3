"""Pictures in the image-folder layout, which torchvision and Hugging Face Datasets both load.

`Folders` writes every training set. `one_split` is the one that `?format=zip` makes of any labels:

train/LABEL/NUMBER-KEY.png   the pictures; in a project's ZIP, below a folder for each synset
labels.csv                   the CSV download, byte for byte
files.csv, missing.csv       which file each image became, and the images that have none
left_out.csv                 the images that the default rules leave out, and why
"""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, NamedTuple

from crowdweb.core.downloads import plain_name
from crowdweb.core.files import read_picture
from crowdweb.releases import selection
from crowdweb.releases.archives import File, rewound
from crowdweb.releases.label_sets import batched, picture_field
from crowdweb.releases.tables import LabelTable, list_as_csv
from crowdweb.runs.label_sets import LabelSet
from crowdweb.synsets.models import Image

#: Hugging Face takes these words in any folder or file name for the name of a split, and then drops or doubles
#: pictures. A split's folder settles that for file names, and `folder_name` for labels.
_SPLIT = re.compile(r"(?<![^-._0-9])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-._0-9])")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
_README = """\
Each picture is in the folder of its label. Load them with either of:

    torchvision.datasets.ImageFolder("{root}train")
    datasets.load_dataset("imagefolder", data_dir="{root}.", drop_labels=False)

labels.csv has every image's label. Folder and file names are simplified, so files.csv says which file
each image became. missing.csv lists the images that have no stored picture, with their addresses.
left_out.csv lists those that are not fit to train on, such as copies and ties, with the reason.
"""


class Placed(NamedTuple):
    """Where an image goes, and what the lists say of it."""

    #: It makes the file's name distinct, with no need to remember the others.
    number: int
    image: Image
    split: str
    folder: str
    record: dict[str, Any]


class Folders:
    """Gives out pictures, and keeps lists of them in scratch files of JSON Lines, which go with `stack`."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._scratch = stack, stack.enter_context(TemporaryDirectory())
        self._lists: dict[str, IO[bytes]] = {}

    def pictures(self, images: Iterable[Placed], count: int, root: str = "") -> Iterator[File]:
        """Each image joins its split's list, with its `file_name`; or `missing`, with its `split` and `url`."""
        filled: dict[str, set[str]] = defaultdict(set)
        for some in batched(images):
            stored = picture_field((placed.image for placed in some), "file")
            for number, image, split, folder, record in some:
                if found := read_picture(stored.get(image.picture_id)):
                    name = f"{folder}/{_file_name(number, count, image.key)}{found[1]}"
                    self.add(split, {"file_name": name, **record})
                    filled[split].add(folder)
                    yield f"{root}{split}/{name}", found[0]
                else:
                    self.add("missing", record | {"split": split, "url": image.remote_url})
        # Loaders number the folders, so a class gets its own also where all its pictures are in `missing`.
        every = set().union(*filled.values())
        for split, own in filled.items():
            yield from ((f"{root}{split}/{folder}/.empty", b"") for folder in sorted(every - own))

    def add(self, name: str, record: dict[str, Any]) -> None:
        if name not in self._lists:
            path = Path(self._scratch, f"{name}.jsonl")
            self._lists[name] = self._stack.enter_context(path.open("wb"))
        self._lists[name].write(json.dumps(record).encode() + b"\n")

    def finished(self, name: str) -> Path | None:
        """The file of a list that is whole. None if nothing is on it."""
        if file := self._lists.get(name):
            file.close()
        return Path(file.name) if file else None

    def records(self, name: str) -> Iterator[dict[str, Any]]:
        if path := self.finished(name):
            with path.open("rb") as file:
                yield from map(json.loads, file)


def as_csv(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> Iterator[bytes]:
    """Lists and mappings go in as JSON."""

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    return list_as_csv(columns, ([cell(record[name]) for name in columns] for record in records))


def one_split(table: LabelTable, card: Iterable[bytes] | None) -> Iterator[File]:
    # All are filled in the same pass as the pictures, so that they show one moment.
    with ExitStack() as stack, TemporaryFile() as labels_csv:
        folders, lead = Folders(stack), ["synset"] * table.named + ["image", "label"]
        stored = (
            one | {"file": f"{one['root']}train/{one['file_name']}"} for one in folders.records("train")
        )
        lists = {
            "README.txt": [_README.format(root="SYNSET/" if table.named else "").encode()],
            **({"card.json": card} if card else {}),
            "labels.csv": rewound(labels_csv),
            "files.csv": as_csv([*lead, "file"], stored),
            "missing.csv": as_csv([*lead, "url"], folders.records("missing")),
            "left_out.csv": as_csv([*lead, "reason"], folders.records("left_out")),
        }

        def fit(label_set: LabelSet, root: str) -> Iterator[Placed]:
            reasons, names = enumerate(selection.reasons_of(label_set), start=1), list(selection.REASONS)
            siblings: set[str] = set()
            by_label = [folder_name(choice, "label", siblings) for choice in label_set.choices]
            for labels in label_set.chunks():
                labels_csv.write(table.csv_rows(label_set, labels))
                for image, label in zip(label_set.images(labels), labels.label.tolist(), strict=True):
                    number, reason = next(reasons)
                    record = {"synset": label_set.name, "image": image.key, "label": labels.choices[label]}
                    if reason == selection.IN:
                        yield Placed(number, image, "train", by_label[label], record | {"root": root})
                    else:
                        folders.add("left_out", record | {"reason": names[reason]})

        labels_csv.write(table.csv_header())
        taken = {name.casefold() for name in lists}
        for label_set in table.label_sets:
            root = f"{folder_name(label_set.name, 'synset', taken)}/" if table.named else ""
            if label_set.size:
                yield from folders.pictures(fit(label_set, root), label_set.size, root)
        yield from lists.items()


def folder_name(text: str, fallback: str, taken: set[str]) -> str:
    """A name that is safe everywhere, and distinct from those `taken` even where case is ignored."""
    name = _SPLIT.sub(lambda word: word[0].capitalize(), plain_name(text, 80) or fallback)
    if device := _DEVICE.match(name):  # Windows keeps these names for itself.
        name = f"{device[0]}_{name[device.end() :]}"
    options = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    name = next(option for option in options if option.casefold() not in taken)
    taken.add(name.casefold())
    return name


def _file_name(number: int, count: int, key: str) -> str:
    """Without an extension."""
    stem = plain_name(PurePosixPath(key.partition("?")[0]).stem.replace(".", "-"), 60)
    return f"{number:0{len(str(count))}}-{stem}".rstrip("-")
