"""A ZIP in the image-folder layout, which torchvision and Hugging Face Datasets both load.

train/LABEL/NUMBER-KEY.png   the pictures; in a project's ZIP, below a folder for each synset
labels.csv                   the CSV download, byte for byte
files.csv, missing.csv       which file each image became, and the images that have none
left_out.csv                 the images that a training set would leave out by default, and why
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from crowdweb.core.downloads import cells, csv_lines
from crowdweb.releases import archives, selection, tables
from crowdweb.runs.labels import LabelSet

_REASONS = list(selection.REASONS)
_README = """\
Each picture is in the folder of its label. Load them with either of:

    torchvision.datasets.ImageFolder("{root}train")
    datasets.load_dataset("imagefolder", data_dir="{root}.", drop_labels=False)

labels.csv has every image's label. Folder and file names are simplified, so files.csv says which file
each image became. missing.csv lists the images that have no stored picture, with their addresses.
left_out.csv lists those that are not fit to train on, such as copies and ties, with the reason.
"""


def files(
    label_sets: Iterable[LabelSet], layout: tables.Layout, extras: Mapping[str, Iterable[bytes]]
) -> Iterator[archives.File]:
    """`extras` are further files, by name."""
    with ExitStack() as stack:
        # Filled in the same pass as the pictures, so that all show one moment.
        lists = {
            name: stack.enter_context(TemporaryFile())
            for name in ("labels.csv", "files.csv", "missing.csv", "left_out.csv")
        }
        texts = {"README.txt": [_README.format(root="SYNSET/" if layout.named else "").encode()], **extras}
        yield from _pictures(label_sets, layout, lists, {name.casefold() for name in (*lists, *texts)})
        yield from texts.items()
        yield from ((name, archives.rewound(file)) for name, file in lists.items())


def _pictures(
    label_sets: Iterable[LabelSet], layout: tables.Layout, lists: Mapping[str, IO[bytes]], taken: set[str]
) -> Iterator[tuple[str, bytes]]:
    """Each stored picture's path and content. Every image is also written to `lists`."""
    named = layout.named
    lead = b"synset," * named
    lists["labels.csv"].write(tables.csv_header(layout))
    lists["files.csv"].write(lead + b"image,label,file\r\n")
    lists["missing.csv"].write(lead + b"image,label,url\r\n")
    lists["left_out.csv"].write(lead + b"image,label,reason\r\n")
    for label_set in label_sets:
        root = f"{archives.folder_name(label_set.name, 'synset', taken)}/train" if named else "train"
        numbers, reasons = itertools.count(1), selection.reasons_of(label_set) if label_set.size else ()
        siblings: set[str] = set()
        folders: list[str] = []
        for labels in label_set.chunks():
            lists["labels.csv"].write(tables.csv_rows(label_set, labels, layout))
            folders = folders or [
                archives.folder_name(choice, "label", siblings) for choice in labels.choices
            ]
            placed, rows = [], []
            for image, label, number in zip(
                label_set.images(labels), labels.label.tolist(), numbers, strict=False
            ):
                row = [label_set.name] * named + [image.key, labels.choices[label]]
                if (reason := reasons[number - 1]) == selection.IN:
                    placed.append((number, f"{root}/{folders[label]}", image))
                    rows.append(row)
                else:
                    lists["left_out.csv"].write(_line(*row, _REASONS[reason]))
            for row, (*_, image), file in zip(
                rows, placed, archives.pictures(placed, label_set.size), strict=True
            ):
                if file:
                    lists["files.csv"].write(_line(*row, file[0]))
                    yield file
                else:
                    lists["missing.csv"].write(_line(*row, image.remote_url))


def _line(*row: str) -> bytes:
    return csv_lines([",".join(cells(row))])
