"""A ZIP in the image-folder layout, which torchvision and Hugging Face Datasets both load.

    train/LABEL/NUMBER-KEY.png   the pictures; in a project's ZIP, below a folder for each synset
    labels.csv                   the CSV download, byte for byte
    files.csv, missing.csv       which file each image became, and the images that have none

Hugging Face takes words such as "test" in any folder or file name for the name of a split, and then drops
or doubles pictures. A `train` folder settles that for file names, and `_folder` for labels.
"""

import io
import itertools
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any

import PIL.Image
from django.core.files.storage import default_storage

from crowdweb.releases import tables
from crowdweb.releases.sheets import Sheet
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Picture
from crowdweb.web.downloads import cells, csv_lines, plain_name

#: What torchvision's ImageFolder reads. It skips other files in silence, so they are turned into PNG.
_LOADABLE = {".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"}
_SPLIT = re.compile(r"(?<![^-._0-9])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-._0-9])")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
_SEND_BYTES = 256 * 1024
_README = """\
Each picture is in the folder of its label. Load them with either of:

    torchvision.datasets.ImageFolder("{root}train")
    datasets.load_dataset("imagefolder", data_dir="{root}.", drop_labels=False)

labels.csv has every image's label. Folder and file names are simplified, so files.csv says which file
each image became. missing.csv lists the images that have no stored picture, with their addresses.
"""


class _Outbox(io.RawIOBase):
    """Holds what the archive wrote until it is sent. It can't seek, so zipfile never tries to go back."""

    def __init__(self) -> None:
        self.held = bytearray()

    def write(self, data: Any) -> int:
        self.held += data
        return len(data)

    def send(self, at_least: int = _SEND_BYTES) -> Iterator[bytes]:
        if len(self.held) >= at_least:
            yield bytes(self.held)
            self.held.clear()


def as_zip(
    sheets: Iterable[Sheet], named: bool, extras: Mapping[str, Iterable[bytes]] | None = None
) -> Iterator[bytes]:
    """`extras` are further files, by name."""
    outbox = _Outbox()
    with ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(outbox, "w"))
        # Filled in the same pass as the pictures, so that all show one moment.
        lists = {
            name: stack.enter_context(TemporaryFile()) for name in ("labels.csv", "files.csv", "missing.csv")
        }
        texts = {"README.txt": [_README.format(root="SYNSET/" if named else "").encode()], **(extras or {})}
        for path, picture in _pictures(sheets, named, lists, {name.casefold() for name in (*lists, *texts)}):
            # Level 0 costs nothing. Unlike a stored entry, it can be unzipped from a pipe.
            archive.writestr(_entry(path), picture, compresslevel=0)
            yield from outbox.send()
        for name, chunks in {**texts, **{name: _rewound(file) for name, file in lists.items()}}.items():
            with archive.open(_entry(name), "w", force_zip64=True) as entry:
                for chunk in chunks:
                    entry.write(chunk)
                    yield from outbox.send()
    yield from outbox.send(0)


def _pictures(
    sheets: Iterable[Sheet], named: bool, lists: Mapping[str, IO[bytes]], taken: set[str]
) -> Iterator[tuple[str, bytes]]:
    """Each stored picture's path and content. Every image is also written to `lists`."""
    lead = b"synset," * named
    lists["labels.csv"].write(tables.csv_header(named))
    lists["files.csv"].write(lead + b"image,label,file\r\n")
    lists["missing.csv"].write(lead + b"image,label,url\r\n")
    for sheet in sheets:
        root = f"{_folder(sheet.name, 'synset', taken)}/train" if named else "train"
        numbers = itertools.count(1)
        for labels in sheet.chunks():
            lists["labels.csv"].write(tables.csv_rows(sheet, labels, named))
            siblings: set[str] = set()
            folders = [_folder(choice, "label", siblings) for choice in labels.choices]
            images = sheet.images(labels)
            ids = bulk.among(image.picture_id for image in images if image.picture_id)
            stored = dict(Picture.objects.filter(pk__in=ids).values_list("pk", "file"))
            for image, label, number in zip(images, labels.label.tolist(), numbers, strict=False):
                row = [sheet.name] * named + [image.key, labels.choices[label]]
                if found := _read(stored.get(image.picture_id or 0)):
                    # The number alone makes names distinct, with no need to remember them.
                    name = f"{number:0{len(str(sheet.size))}}-{_stem(image.key)}".rstrip("-")
                    path = f"{root}/{folders[label]}/{name}{found[1]}"
                    lists["files.csv"].write(csv_lines([",".join(cells([*row, path]))]))
                    yield path, found[0]
                else:
                    lists["missing.csv"].write(csv_lines([",".join(cells([*row, image.remote_url]))]))


def _folder(text: str, fallback: str, taken: set[str]) -> str:
    """A name that is safe everywhere, and distinct from those `taken` even where case is ignored."""
    name = _SPLIT.sub(lambda word: word[0].capitalize(), plain_name(text, 80) or fallback)
    if device := _DEVICE.match(name):  # Windows keeps these names for itself.
        name = f"{device[0]}_{name[device.end() :]}"
    options = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    name = next(option for option in options if option.casefold() not in taken)
    taken.add(name.casefold())
    return name


def _stem(key: str) -> str:
    return plain_name(PurePosixPath(key.partition("?")[0]).stem.replace(".", "-"), 60)


def _read(name: str | None) -> tuple[bytes, str] | None:
    """A stored file's content and extension."""
    if not name:
        return None
    extension, content = PurePosixPath(name).suffix.lower(), io.BytesIO()
    try:
        with default_storage.open(name) as file:
            if extension in _LOADABLE:
                shutil.copyfileobj(file, content)
            else:
                PIL.Image.open(file).convert("RGBA").save(content, "PNG")
    except (FileNotFoundError, PIL.UnidentifiedImageError):
        return None
    return content.getvalue(), extension if extension in _LOADABLE else ".png"


def _entry(path: str) -> zipfile.ZipInfo:
    """With the format's earliest date, so that the same labels give the same archive."""
    entry = zipfile.ZipInfo(path)
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
    return entry


def _rewound(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while chunk := file.read(_SEND_BYTES):
        yield chunk
