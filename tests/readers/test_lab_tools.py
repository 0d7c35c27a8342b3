"""CVAT, Labelbox, VGG Image Annotator, and Zooniverse's older surveys and extracts."""

import json

import pytest

from aggregation import InputError
from aggregation.readers import Mapping, inspect
from tests.readers import layouts
from tests.readers.layouts import as_csv, as_zip, asked, read

SAID = {"ann": ["cat", "dog"], "bob": ["cat", "fox"]}
IMAGES = ["a.jpg", "b.jpg"]
VOTES = [(image, who, said[n]) for n, image in enumerate(IMAGES) for who, said in SAID.items()]


def cvat(meta, *images):
    root = f"<annotations><version>1.1</version><meta>{meta}</meta>{''.join(images)}</annotations>"
    return f'<?xml version="1.0" encoding="utf-8"?>\n{root}'


def tagged(image, label, task=1):
    others = '<tag label="eel" source="auto"/><box label="eel" xtl="1" ytl="1" xbr="2" ybr="2"/>'
    return f'<image id="0" name="{image}" task_id="{task}"><tag label="{label}" source="manual"/>{others}</image>'


def job(who, assignee="<username>{}</username>"):
    meta = f"<job><id>9</id><owner><username>boss</username></owner><assignee>{assignee.format(who)}</assignee></job>"
    return cvat(meta, *map(tagged, IMAGES, SAID[who]))


def data_row(image, row=""):
    labels = [
        {
            "id": f"{image}{row}{who}",
            "label_details": {"created_by": who, "created_at": "2026-03-01T10:00:00.000+00:00"},
            "performance_details": {"seconds_to_create": 3, "skipped": who == "cyd"},
            "annotations": {
                "objects": [{"name": "eel"}],
                "classifications": [
                    {"name": "Pet", "radio_answer": {"name": label, "value": "x"}},
                    {"name": "Why", "text_answer": {"content": "fur"}},
                ],
            },
        }
        for shown, who, label in [*VOTES, (image, "cyd", "eel")]
        if shown == image
    ]
    shown = {"id": f"row-{image}{row}", "external_id": image, "row_data": f"https://h/{image}"}
    return json.dumps({"data_row": shown, "projects": {"p1": {"name": "Pets", "labels": labels}}})


def older_labelbox(label):
    return [
        {
            "ID": f"{i}{w}",
            "DataRow ID": f"row-{i}",
            "Labeled Data": f"https://h/{i}",
            "Created By": w,
            "External ID": i,
        }
        | {"Label": "Skip" if w == "cyd" else label(a)}
        for i, w, a in [*VOTES, ("a.jpg", "cyd", "eel")]
    ]


def classified(answer):
    return {"objects": [], "classifications": [{"title": "Pet", "answer": {"title": answer, "value": "x"}}]}


def via(who, **more):
    return {
        f"{image}123": {
            "filename": image,
            "size": 123,
            "regions": [],
            "file_attributes": {"pet": said, "caption": ""} | more,
        }
        for image, said in zip(IMAGES, SAID[who], strict=True)
    }


def via_csv(who):
    rows = (
        {
            "filename": own["filename"],
            "file_attributes": json.dumps(own["file_attributes"]),
            "region_id": region,
        }
        for own in via(who).values()
        for region in (0, 1)
    )
    return as_csv(list(rows))


def extracts(extractor, cells, votes=VOTES):
    own = {"workflow_id": 7, "task": "T0", "created_at": "2026-03-01 10:00:00 UTC", "extractor": extractor}
    return [
        {"classification_id": i + w, "user_name": w, "subject_id": i, "data.aggregation_version": "1.0"}
        | own
        | cells(a)
        for i, w, a in votes
    ]


UNAIDED = {
    "cvat jobs": as_zip({f"{who}.zip": as_zip({"annotations.xml": job(who)}) for who in SAID}),
    "a cvat project": cvat(
        "<project><tasks>{}</tasks></project>".format(
            "".join(f"<task><id>{w}</id><assignee>{w}</assignee></task>" for w in SAID)
        ),
        *(tagged(i, a, w) for i, w, a in VOTES),
    ),
    "labelbox": "\n".join(map(data_row, IMAGES)),
    "labelbox's older JSON": json.dumps(older_labelbox(classified)),
    "labelbox's older CSV": as_csv(older_labelbox(lambda said: json.dumps(classified(said)))),
    "labelbox's first CSV": as_csv(older_labelbox(lambda said: json.dumps({"pet": said}))),
    "labelbox's first JSON": json.dumps(older_labelbox(lambda said: {"pet": said})),
    "via that names its annotators": as_zip(
        {f"{who}.json": json.dumps(via(who, annotator=who)) for who in SAID}
    ),
    "an early zooniverse survey": as_csv(
        layouts.zooniverse([(i, w, {"choice": a, "answers": {}}) for i, w, a in VOTES])
    ),
    "question extracts": as_csv(extracts("question_extractor", lambda said: {f"data.{said}": "1.0"})),
    "survey extracts": as_csv(
        extracts("survey_extractor", lambda said: {"data.choice": said, "data.answers_howmany.1": 1})
    ),
}
BY_FILE = {
    "via's CSV": via_csv,
    "via's JSON": lambda who: json.dumps(via(who)),
    "via's project": lambda who: json.dumps(
        {"_via_settings": {"ui": {}}, "_via_img_metadata": via(who), "_via_image_id_list": ["a"]}
    ),
    "via's checkboxes": lambda who: json.dumps(
        {
            k: v | {"file_attributes": {"pet": {v["file_attributes"]["pet"]: True}}}
            for k, v in via(who).items()
        }
    ),
    "cvat with no assignee": lambda who: job(who, ""),
}


@pytest.mark.parametrize("name", UNAIDED)
def test_read_unaided(file, name):
    summary = inspect(path := file(UNAIDED[name]))
    assert read(path) == read(path, **summary["mapping"]) == set(VOTES)
    assert len(summary["synsets"]) == 1


@pytest.mark.parametrize("name", BY_FILE)
def test_a_file_for_each_person(file, name):
    path = file(as_zip({f"{who}.txt": BY_FILE[name](who) for who in SAID}))
    assert asked(path).field == "worker_per_file"
    assert read(path, worker_per_file=True) == set(VOTES)
    assert "repeat" not in inspect(path, Mapping(worker_per_file=True))["skipped"]


def test_cvats_zips_are_named_after_their_people(file):
    paths = [file(as_zip({"annotations.xml": job(who, "")}), f"{who}.zip") for who in SAID]
    assert len({worker for _, worker, _ in read(paths, worker_per_file=True)}) == 2


def test_a_cvat_tags_attribute_is_a_question(file):
    image = '<image id="0" name="a.jpg"><tag label="pet"><attribute name="kind">cat</attribute></tag></image>'
    path = file(cvat("<task><assignee>ann</assignee></task>", image))
    assert asked(path).candidates == ["tag", "kind"]
    assert read(path, question="kind") == {("a.jpg", "ann", "cat")}


def test_labelbox_rows_of_one_name_are_asked_about(file):
    path = file("\n".join(data_row("a.jpg", row) for row in "12"))
    assert asked(path).field == "match_by"
    assert {image for image, *_ in read(path, match_by="name")} == {"a.jpg"}
    assert {image for image, *_ in read(path, match_by="key")} == {"row-a.jpg1", "row-a.jpg2"}


def test_two_species_in_one_survey_are_no_change_of_mind(file):
    votes = [("a", "not-logged-in-ab12", "cat"), ("a", "not-logged-in-ab12", "dog"), ("b", "ann", "dog")]
    path = file(as_csv(extracts("survey_extractor", lambda said: {"data.choice": said}, votes)))
    assert asked(path).field == "tags"
    found = read(path, question="T0=cat")
    assert {(image, label) for image, _, label in found} == {("a", "yes"), ("b", "no")}
    assert "ab12" not in repr(found)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (job("ann")[:-20], "cut short"),
        (cvat("", '<image id="0" name="a.jpg"><box label="cat"/></image>'), "no class answers"),
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><annotations><version>&b;', "not a table"),
        (
            as_csv(extracts("point_extractor", lambda said: {"data.frame0.T0_tool0_x": "[1]"})),
            "no class answers",
        ),
        (
            "subject_id,workflow_id,task,reducer,data.no,data.yes\n1,7,T0,question_reducer,1,2\n",
            "reduced counts",
        ),
    ],
    ids=range(5),
)
def test_refusals(file, content, cause):
    with pytest.raises(InputError, match=cause):
        inspect(file(content))
