"""Small labelled data sets, as the common tools write them."""

import io
import json
import zipfile
from typing import NamedTuple

import numpy as np
from PIL import Image

RED, BLUE = (220, 30, 30), (30, 30, 220)


def picture(number, kind="JPEG"):
    """Red on the left and blue on the right. The number makes its bytes its own."""
    drawn, data = Image.new("RGB", (200, 100), RED), io.BytesIO()
    drawn.paste(BLUE, (100, 0, 200, 100))
    drawn.putpixel((0, 0), (0, 40 * number % 256, 0))
    drawn.save(data, kind, comment=str(number))
    return data.getvalue()


def pictures(*paths):
    return {path: picture(number) for number, path in enumerate(paths)}


def as_bytes(files):
    return {
        path: content.encode() if isinstance(content, str) else content for path, content in files.items()
    }


def write(folder, files):
    for path, content in as_bytes(files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def read(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}


def coco(names, annotations, categories, **options):
    """`annotations` are (id, the picture's place among `names`, the category's id)."""
    content = {
        "info": {"description": "Mésanges"},
        "categories": [{"id": pk, "name": name, "supercategory": above} for pk, name, above in categories],
        "images": [{"id": n, "width": 200, "height": 100, "file_name": name} for n, name in enumerate(names)],
        "annotations": [
            {"id": pk, "image_id": image, "category_id": category, "bbox": [20, 30.25, 50, 40], "area": 2e3}
            | {"segmentation": [[20, 30.5, 70, 30.5, 70, 70.5]], "attributes": {"category_id": 99}}
            for pk, image, category in annotations
        ],
    }
    return json.dumps(content, ensure_ascii=False, **options)


class Sample(NamedTuple):
    files: dict
    #: Key → (label, split). The first is a cat, which the tests make a dog.
    images: dict
    #: What that does: in a file, the first of one text becomes another; and a picture moves.
    edit: tuple | None = None
    move: tuple | None = None

    @property
    def relabelled(self):
        files = as_bytes(self.files)
        if self.edit:
            path, old, new = self.edit
            assert old.encode() in files[path]
            files[path] = files[path].replace(old.encode(), new.encode(), 1)
        if self.move:
            files[self.move[1]] = files.pop(self.move[0])
        return files


PETS = [(1, "cat", ""), (7, "dog", "")]
ROBOFLOW = [(0, "dog", "none"), (1, "cat", "dog"), (2, "dog", "dog")]
LEFT, RIGHT = "0.25 0.5 0.2 0.4", "0.75 0.5 0.2 0.4"
SAMPLES = {
    "folders": Sample(
        pictures("cat/1.jpg", "dog/2.JPG", "train/3.jpg", "cover.jpg")
        | {"README.md": "Pets", "cat/.DS_Store": "x"},
        {"cat/1.jpg": ("cat", ""), "dog/2.JPG": ("dog", ""), "train/3.jpg": ("train", "")},
        move=("cat/1.jpg", "dog/1.jpg"),
    ),
    "split folders, in a folder, where the name is taken": Sample(
        pictures("v2/valid/cat/1.jpg", "v2/valid/dog/1.jpg", "v2/train/train/dog/2.jpg", "v2/test/3.jpg"),
        {
            "v2/valid/cat/1.jpg": ("cat", "validation"),
            "v2/valid/dog/1.jpg": ("dog", "validation"),
            "v2/train/train/dog/2.jpg": ("dog", "train"),
        },
        move=("v2/valid/cat/1.jpg", "v2/valid/dog/1-2.jpg"),
    ),
    "splits in the classes, and corrections left beside them": Sample(
        pictures("cat/test/1.jpg", "cat/train/2.jpg", "dog/train/3.jpg")
        | {"fixes.csv": "image,label\n1.jpg,dog\n"},
        {
            "cat/test/1.jpg": ("cat", "test"),
            "cat/train/2.jpg": ("cat", "train"),
            "dog/train/3.jpg": ("dog", "train"),
        },
        move=("cat/test/1.jpg", "dog/test/1.jpg"),
    ),
    "a spreadsheet's table": Sample(
        pictures("images/007.jpg", "images/8.jpg")
        | {
            "pets.csv": '\ufeffP\r\n\r\nImage;Note;Label;Split\r\n007;"cat;\r\n""a""";"cat";val\r\n8;1,50; Dog ;train'
        },
        {"images/007.jpg": ("cat", "validation"), "images/8.jpg": ("Dog", "train")},
        edit=("pets.csv", ';"cat";', ';"Dog";'),
    ),
    "Kaggle": Sample(
        pictures("train_images/1.jpg", "train_images/2.jpg", "test_images/1.jpg")
        | {
            "train.csv": "id,label\n1,cat\n2,dog\n",
            "sample_submission.csv": "id,label\n1,dog\n",
            "test.csv": "id\n1",
        },
        {"train_images/1.jpg": ("cat", "train"), "train_images/2.jpg": ("dog", "train")},
        edit=("train.csv", "cat", "dog"),
    ),
    "Hugging Face": Sample(
        pictures("test/1.jpg", "train/1.jpg")
        | {
            "test/metadata.jsonl": '{"about": {"label": "cat"}, "file_name": "1.jpg",  "label":"cat", "w": 1.10}\n',
            "train/metadata.csv": "file_name,label\n1.jpg,dog\n",
        },
        {"test/1.jpg": ("cat", "test"), "train/1.jpg": ("dog", "train")},
        edit=("test/metadata.jsonl", '"label":"cat"', '"label":"dog"'),
    ),
    "Hugging Face, with class folders": Sample(
        pictures("train/cat/1.jpg", "train/dog/2.jpg")
        | {"train/metadata.csv": "file_name,label\ncat/1.jpg,cat\ndog/2.jpg,dog\n"},
        {"train/cat/1.jpg": ("cat", "train"), "train/dog/2.jpg": ("dog", "train")},
        edit=("train/metadata.csv", "cat/1.jpg,cat", "dog/1.jpg,dog"),
        move=("train/cat/1.jpg", "train/dog/1.jpg"),
    ),
    "Hugging Face, with captions only": Sample(
        pictures("cat/1.jpg", "dog/2.jpg")
        | {"metadata.csv": "file_name,text\ncat/1.jpg,A cat\ndog/2.jpg,A dog\n"},
        {"cat/1.jpg": ("cat", ""), "dog/2.jpg": ("dog", "")},
        edit=("metadata.csv", "cat/1", "dog/1"),
        move=("cat/1.jpg", "dog/1.jpg"),
    ),
    "COCO": Sample(
        pictures("val2017/1.jpg", "train2017/1.jpg")
        | {
            "annotations/instances_val2017.json": coco(["1.jpg"], [(8, 0, 1), (9, 0, 1)], PETS, indent=2),
            "annotations/instances_train2017.json": coco(["1.jpg"], [(8, 0, 7)], PETS),
            "annotations/person_keypoints_val2017.json": coco(["1.jpg"], [(8, 0, 1)], [(1, "person", "")]),
        },
        {
            "val2017/1.jpg#8": ("cat", "validation"),
            "val2017/1.jpg#9": ("cat", "validation"),
            "train2017/1.jpg#8": ("dog", "train"),
        },
        edit=("annotations/instances_val2017.json", '"category_id": 1,', '"category_id": 7,'),
    ),
    "COCO from Roboflow": Sample(
        pictures("test/a_jpg.rf.0123456789abcdef.jpg")
        | {
            "test/_annotations.coco.json": coco(
                ["a_jpg.rf.0123456789abcdef.jpg"], [(0, 0, 1), (1, 0, 2)], ROBOFLOW
            )
        },
        {
            f"test/a_jpg.rf.0123456789abcdef.jpg#{n}": (label, "test")
            for n, label in enumerate(("cat", "dog"))
        },
        edit=("test/_annotations.coco.json", '"category_id": 1,', '"category_id": 2,'),
    ),
    "COCO from CVAT": Sample(
        pictures("images/default/a.jpg")
        | {"annotations/instances_default.json": coco(["a.jpg"], [(1, 0, 1)], PETS)},
        {"images/default/a.jpg#1": ("cat", "")},
        edit=("annotations/instances_default.json", '"category_id": 1,', '"category_id": 7,'),
    ),
    "COCO from Label Studio": Sample(
        pictures("images/a.jpg") | {"result.json": coco(["images\\1/a.jpg"], [(0, 0, 1)], PETS)},
        {"images/a.jpg#0": ("cat", "")},
        edit=("result.json", '"category_id": 1,', '"category_id": 7,'),
    ),
    "YOLO from Ultralytics": Sample(
        pictures("images/val/a.jpg", "images/train/a.jpg", "images/train/nothing.jpg")
        | {
            "pets.yaml": "path: ../datasets/pets  # root\ntrain: images/train\nnames:\n  0: cat\n  1: dog\n  2: no\n",
            "labels/val/a.txt": f"\r\n0 {LEFT}\r\n2 {RIGHT}",
            "labels/train/a.txt": "1 0.1 0.1 0.4 0.1 0.4 0.9\n",
            "labels/train/nothing.txt": "",
        },
        {
            "images/val/a.jpg#2": ("cat", "validation"),
            "images/val/a.jpg#3": ("no", "validation"),
            "images/train/a.jpg#1": ("dog", "train"),
        },
        edit=("labels/val/a.txt", "\n0 ", "\n1 "),
    ),
    "YOLO from Roboflow": Sample(
        pictures("test/images/a.b.jpg")
        | {
            "data.yaml": "train: ../train/images\n\nnc: 2\nnames: ['dog', 'cat']\n\nroboflow:\n  version: 1\n",
            "test/labels/a.b.txt": f"1 {LEFT}",
            "README.dataset.txt": "# Pets",
        },
        {"test/images/a.b.jpg#1": ("cat", "test")},
        edit=("test/labels/a.b.txt", "1 ", "0 "),
    ),
    "YOLO from CVAT": Sample(
        pictures("obj_train_data/a.jpg")
        | {
            "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\n",
            "obj.names": "cat\ndog\n",
            "train.txt": "data/obj_train_data/a.jpg\n",
            "obj_train_data/a.txt": f"0 {LEFT}\n",
        },
        {"obj_train_data/a.jpg#1": ("cat", "train")},
        edit=("obj_train_data/a.txt", "0 ", "1 "),
    ),
    "YOLO for Darknet": Sample(
        pictures("obj/a.jpg", "obj/b.jpg")
        | {"obj/classes.txt": "cat\r\ndog", "valid.txt": "/home/ann/data/obj/a.jpg", "train.txt": "obj/b.jpg"}
        | {"obj/a.txt": f"0 {LEFT}\n", "obj/b.txt": f"1 {RIGHT}\n"},
        {"obj/a.jpg#1": ("cat", "validation"), "obj/b.jpg#1": ("dog", "train")},
        edit=("obj/a.txt", "0 ", "1 "),
    ),
}


class Planted(NamedTuple):
    files: dict
    #: Key → the class that it really has.
    truth: dict
    #: The bytes of an .npz.
    features: bytes

    @property
    def wrong(self):
        return {key: label for key, label in self.truth.items() if f"/{label}/" not in key}


def planted(size=90):
    """Class folders in which every tenth picture is in the next class's, and one of `test` is in `train` too."""
    names, truth, files = ("cat", "dog", "fox"), {}, {}
    for number in range(size):
        key = f"{'test' if number % 4 == 3 else 'train'}/{names[(number + (number % 10 == 9)) % 3]}/{number}.jpg"
        truth[key], files[key] = names[number % 3], picture(number)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3, 12))[np.arange(size) % 3] + rng.normal(0, 0.3, (size, 12))
    files["test/cat/3.jpg"], vectors[3] = files["train/cat/0.jpg"], vectors[0]
    features = io.BytesIO()
    np.savez(features, image=list(truth), features=vectors)
    return Planted(files, truth, features.getvalue())
