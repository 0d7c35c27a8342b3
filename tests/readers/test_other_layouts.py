"""Forms, surveys, logs of trials, matrices and other tools' files: each is read right, or asks."""

import json

import pytest

from aggregation import InputError
from aggregation.readers import Mapping, inspect, read_synsets
from tests.readers import layouts
from tests.readers.commands import crowdweb
from tests.readers.layouts import annotation, as_csv, as_zip, asked, read

SAID = {
    "ann": ["cat", "dog", "fox", "cat"],
    "bob": ["cat", "cat", "fox", "dog"],
    "cy": ["dog", "dog", "fox", "cat"],
}
IMAGES = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
VOTES = [(image, worker, said[n]) for worker, said in SAID.items() for n, image in enumerate(IMAGES)]


def lines(*rows):
    return "".join(
        ",".join('"{}"'.format(str(cell).replace('"', '""')) for cell in row) + "\n" for row in rows
    )


def jsonl(records):
    return "\n".join(map(json.dumps, records))


def form(own, cells, question="Which animal? [{}]", more=()):
    """A row for each person: their own cells, then their answers."""
    header = [*own, *map(question.format, IMAGES)]
    return lines(header, *more, *([*cells(n, who), *said] for n, (who, said) in enumerate(SAID.items())))


def ticks(yes, no, name="{}"):
    boxes = (
        {name.format(pet): yes if pet == said else no for pet in ("cat", "dog", "fox")} for *_, said in VOTES
    )
    return as_csv([{"image": i, "worker": w} | own for (i, w, _), own in zip(VOTES, boxes, strict=True)])


def flat_label_studio(answer):
    own = {"id": 1, "lead_time": 2, "label": "pets"}
    rows = enumerate(VOTES)
    return [
        own | {"id": n, "annotation_id": n, "annotator": w, "image": i, "q": answer(a)}
        for n, (i, w, a) in rows
    ]


def trials(who, **own):
    rows = [{"trial_type": "html-keyboard-response", "stimulus": "<p>Press a key</p>", "response": "x"}]
    rows.append(
        {"trial_type": "image-keyboard-response", "stimulus": "z.jpg", "response": "cat", "phase": "practice"}
    )
    for image, label in zip(IMAGES, SAID[who], strict=True):
        rows.append({"trial_type": "html-keyboard-response", "stimulus": "+", "response": "null"})
        rows.append(
            {"trial_type": "html-button-response", "stimulus": f'<img src="{image}">', "response": label}
        )
    return [row | own | {"trial_index": n} for n, row in enumerate(rows)]


def argilla(n, image):
    said = {
        "pet.responses": [*(labels[n] for labels in SAID.values()), "eel"],
        "pet.responses.users": [*SAID, "dee"],
    }
    return said | {
        "image": image,
        "status": "completed",
        "pet.responses.status": ["submitted"] * 3 + ["discarded"],
    }


QUALTRICS = [
    [
        "End Date",
        "Response Type",
        "IP Address",
        "Response ID",
        "Agree?",
        *(f"{i} - Which animal?" for i in IMAGES),
    ],
    [
        json.dumps({"ImportId": name})
        for name in ("endDate", "status", "ip", "_recordId", "QID9", *["1_QID1"] * 4)
    ],
    ["2026-03-01 10:00:00", "Survey Preview", "", "R_1", "Yes", *["eel"] * 4],
]
UNAIDED = {
    "google forms": form(
        ["Timestamp", "Name", "Your age?"], lambda n, who: [f"3/14/2026 10:1{n}:00", who, 30]
    ),
    "microsoft forms": form(
        ["ID", "Start time", "Completion time", "Email", "Name"],
        lambda n, who: [n, "3/14/26 10:10:00", "3/14/26 10:10:00", "anonymous", who],
    ),
    "qualtrics": form(
        ["EndDate", "Status", "IPAddress", "ResponseId", "Q9"],
        lambda n, who: ["2026-03-01 10:00:00", "IP Address", "192.0.2.1", who, "Yes"],
        "Q{}",
        QUALTRICS,
    ),
    "surveymonkey": lines(
        ["Respondent ID", "Collector ID", "IP Address", "Which animal?", "", "", ""],
        ["", "", "", *IMAGES],
        *([who, 7, "192.0.2.1", *said] for who, said in SAID.items()),
    ),
    "jspsych": as_csv([row for who in SAID for row in trials(who, subject=who)]),
    "jspsych, a file each": as_zip({f"{who}.json": json.dumps(trials(who)) for who in SAID}),
    "psychopy": lines(
        ["pic", "start.keys", "resp.keys", "participant", "date", "expName", "psychopyVersion"],
        ["", "space", "", "ann", "2026-03-01_10h00.00.000", "pets", "2024"],
        *([i, "", a, w, "2026-03-01_10h00.00.000", "pets", "2024"] for i, w, a in VOTES),
    ),
    "another log": lines(
        ["image", "worker", "label"], ["fixation", "ann", "space"], ["+", "ann", "space"], *VOTES
    ),
    "doccano": as_zip(
        {
            f"{who}.jsonl": jsonl(
                {"id": 1, "filename": i, "label": [a], "Comments": []} for i, w, a in VOTES if w == who
            )
            for who in SAID
        }
    ),
    "ones and zeros": ticks(1, 0),
    "crosses": ticks("x", "", "is_{}"),
    "booleans": ticks(True, False, "Animal [{}]"),
    "prodigy": jsonl(
        {"image": "data:image/png;base64,AA", "path": i, "accept": [a], "_annotator_id": w, "_task_hash": 1}
        | {"answer": "ignore" if a == "eel" else "accept"}
        for i, w, a in [*VOTES, ("a.jpg", "dee", "eel")]
    ),
    "argilla": json.dumps([argilla(n, image) for n, image in enumerate(IMAGES)]),
    "argilla, nested": json.dumps(
        [
            {
                "fields": {"image": image},
                "responses": {"pet": [{"value": a[n], "user_id": w} for w, a in SAID.items()]},
            }
            for n, image in enumerate(IMAGES)
        ]
    ),
    "a wrapped map": json.dumps(
        {"answers": {i: {w: a[n] for w, a in SAID.items()} for n, i in enumerate(IMAGES)}}
    ),
    "ratings in CSV": as_csv(flat_label_studio(lambda said: json.dumps([{"rating": said}]))),
    "taxonomy in JSON-MIN": json.dumps(flat_label_studio(lambda said: [{"taxonomy": [[said]]}])),
}


@pytest.mark.parametrize("name", UNAIDED)
def test_read_unaided(file, name):
    path = file(UNAIDED[name])
    summary = inspect(path)
    assert read(path) == read(path, **summary["mapping"]) == set(VOTES)
    assert len(summary["synsets"]) == 1
    assert "192.0.2.1" not in json.dumps(summary)


MATRIX = "cat,,,\n,,,\ncat,dog,dog,cat\n\ndog,,cat,cat\n"
NUMBERS = "image,ann,bob\na,-1,1\nb,0,-1.0\nc,1,0\n"
#: A file, the field that it asks for, an answer, and the votes, images and workers that this gives.
ASKED = {
    "no names": (MATRIX, "layout", {"layout": "row-per-image", "no_header": True}, (8, 3, 4)),
    "no names, turned": (MATRIX, "layout", {"layout": "row-per-worker"}, (8, 4, 3)),
    "no keys": ("ann,bob,cy\n0,1,1\n1,1,\n2,2,0\n", "layout", {"layout": "row-per-image"}, (8, 3, 3)),
    "a map": (
        '{"x": {"p": 1, "q": 2}, "y": {"p": 1, "r": 1}}',
        "layout",
        {"layout": "row-per-worker"},
        (4, 3, 2),
    ),
    "abstentions": (NUMBERS, "no_vote", {"no_vote": [-1]}, (4, 3, 2)),
    "a scale": (NUMBERS, "no_vote", {"no_vote": ""}, (6, 3, 2)),
    "days": ("day,x,y\n2026-01-01,a,b\n2026-01-02,b,a\n", "layout", {"layout": "row-per-image"}, (4, 2, 2)),
    "one person's": ("image,label\na,cat\nb,dog\n", "worker_per_file", {"worker_per_file": True}, (2, 2, 1)),
    "one image": (
        lines(["task", "shown", "worker", "label"], *(["pets", *vote] for vote in VOTES)),
        "image",
        {"image": "shown"},
        (12, 4, 3),
    ),
    "swapped": (
        lines(["worker", "image", "label"], *VOTES),
        "worker",
        {"worker": "image", "image": "worker"},
        (12, 4, 3),
    ),
    "addresses": (
        lines(["item", "worker", "label"], [1, "ann", "a.jpg"]),
        "label",
        {"label": "label"},
        (1, 1, 1),
    ),
    "the tasks' own label": (as_csv(flat_label_studio(str)), "question", {"label": "q"}, (12, 4, 3)),
    "two questions in a form": (
        lines(
            ["Timestamp", "Which animal 1?", "How sure 1?", "Which animal 2?", "How sure 2?"],
            *([f"2026-03-01 10:0{n}", "cat", n, "dog", 1] for n in range(3)),
        ),
        "question",
        {"question": "Which animal?"},
        (6, 2, 3),
    ),
    "two questions in Argilla": (
        json.dumps([argilla(0, "a.jpg") | {"blur.responses": ["no"], "blur.responses.users": ["ann"]}]),
        "question",
        {"question": "blur"},
        (1, 1, 1),
    ),
}


@pytest.mark.parametrize("name", ASKED)
def test_asked_and_then_read(file, name):
    content, field, answer, counts = ASKED[name]
    question = asked(path := file(content))
    assert question.field == field
    assert f"--{field.replace('_', '-')}" in str(question)
    summary = inspect(path, Mapping.from_dict(answer))
    assert (summary["votes"], summary["images"], summary["workers"]) == counts
    assert read(path, **summary["mapping"]) == read(path, **answer)


def test_rows_without_names_are_numbered_from_zero(file):
    assert {image for image, *_ in read(file(MATRIX), layout="row-per-image", no_header=True)} == {
        "0",
        "2",
        "3",
    }


def test_a_map_of_numbers_has_its_images_outside(file):
    assert read(file('{"0": {"0": 5, "1": 6}, "1": {"0": 6, "1": 6}, "2": {"0": 7, "1": 5}}')) >= {
        ("2", "0", "7")
    }


def test_values_that_mean_no_vote(file):
    path = file("image,worker,label\na,1,Skip\na,2,NaN\na,3,cat\n")
    assert inspect(path, Mapping(no_vote=("skip",)))["labels"] == {"cat": 1}
    assert inspect(path, Mapping(no_vote=("",)))["labels"] == {"cat": 1, "NaN": 1, "Skip": 1}
    assert len(read(file("image,ann,bob\na,NA,cat\nb,cat,-\n"), no_vote=[""])) == 4


def test_a_label_that_is_accepted_or_rejected_is_a_synset(file):
    rows = [("cat", "accept"), ("dog", "reject"), ("fox", "ignore")]
    path = file(
        jsonl({"image": "a.jpg", "label": pet, "answer": said, "_session_id": "ann"} for pet, said in rows)
    )
    assert {s["name"]: s["labels"] for s in inspect(path)["synsets"]} == {
        "cat": {"no": 0, "yes": 1},
        "dog": {"no": 1, "yes": 0},
    }


def test_people_who_each_ran_their_own_tool(tmp_path):
    for who, said in SAID.items():
        (tmp_path / who).mkdir()
        tasks = [
            {"data": {"image": i}, "annotations": [annotation(1, 1, a)]}
            for i, a in zip(IMAGES, said, strict=True)
        ]
        (tmp_path / who / "export.json").write_text(json.dumps(tasks))
    paths = sorted(tmp_path.glob("*/export.json"))
    assert asked(paths).field == "worker_per_file"
    assert read(paths, worker_per_file=True) == {(i, f"{w}/export", a) for i, w, a in VOTES}
    assert len(read([paths[0], paths[0]])) == 4


def test_two_exports_of_one_label_studio_project(file):
    done = [annotation(n, {"id": n, "email": f"{who}@example.org"}, "cat") for n, who in enumerate(SAID, 1)]
    done = [one | {"created_at": "2026-03-01T10:00:00.123456Z"} for one in done]
    flat = [
        {
            "annotation_id": one["id"],
            "annotator": one["completed_by"]["email"],
            "created_at": one["created_at"],
        }
        | {"id": 1, "lead_time": 1, "image": "a.jpg", "choice": "cat"}
        for one in done
    ]
    paths = [
        file(json.dumps([{"data": {"image": "a.jpg"}, "annotations": done}]), "may.json"),
        file(as_csv(flat)),
    ]
    assert [inspect(paths)[name] for name in ("votes", "images", "workers")] == [3, 1, 3]


def test_zooniverse_visitors_keep_their_first_name(file):
    def export(name, *images):
        return file(as_csv(layouts.zooniverse([(i, f"not-logged-in-{name}", "yes") for i in images])), name)

    summary = inspect([export("x", "a"), export("y", "a", "b")])
    assert (summary["votes"], summary["workers"]) == (2, 1)


def test_zooniverse_invents_no_votes(file):
    rows = layouts.zooniverse([("a", who, "yes") for who in ("w1", "w2", "w3", "w4")])
    rows[1]["workflow_name"] = "Birds"
    rows[2]["annotations"] = json.dumps([{"task": "T0", "value": "yes"}, {"task": "T0", "value": "no"}])
    rows[3]["annotations"] = json.dumps(
        [{"task": "T0", "value": {"select_label": "Pet", "value": 1, "label": "no"}}]
    )
    path = file(as_csv(rows))
    assert read(path, question="Pets: T0=yes") == {("a", "w1", "yes"), ("a", "w4", "no")}
    assert read_synsets(path, Mapping(question="Pets: T0")).skipped == {"no answer": 1, "answered twice": 1}


@pytest.mark.parametrize(
    ("content", "stated", "cause"),
    [
        (NUMBERS, {"layout": "row-per-image", "label": "ann"}, "no column such as 'ann'"),
        (NUMBERS, {"question": "pet"}, "none called 'pet'"),
        (NUMBERS, {"sheet": "May", "no_vote": "-1"}, "sheet that was stated"),
        (UNAIDED["google forms"], {"truth": "Your age?"}, "truth that was stated"),
        (UNAIDED["crosses"], {"worker": "worker", "worker_per_file": True}, "worker that was stated"),
        (UNAIDED["ratings in CSV"], {"layout": "row-per-image"}, "layout row-per-image does not fit"),
        (UNAIDED["argilla"], {"no_header": True}, "no_header does not fit"),
    ],
    ids=lambda value: "" if len(value) > 40 else None,
)
def test_what_is_stated_is_obeyed_or_refused_by_name(file, content, stated, cause):
    with pytest.raises(InputError, match=cause):
        read(file(content), **stated)


@pytest.mark.parametrize("header", ["Name,item_a,item_b", "respondent,x,y"])
def test_a_row_for_each_person_without_a_platform(file, header):
    assert {worker for _, worker, _ in read(file(f"{header}\nann,cat,dog\nbob,dog,dog\n"))} == {"ann", "bob"}


def test_a_stated_worker_turns_a_wide_table(file):
    assert read(file("code,x,y\nann,cat,dog\nbob,dog,\n"), worker="code") >= {("y", "ann", "dog")}


def test_the_servers_own_table_is_read_exactly(file):
    header = "synset,image,worker,label,status,time,seconds,assignment,picture\n"
    path = file(header + "s,'=a,'@b.jpg,[x],,,,,\ns,'c,d,#N/A,,,,,\n")
    assert read(path) == {("=a", "@b.jpg", "[x]"), ("'c", "d", "#N/A")}


def test_a_command_shows_each_reading(file):
    refusal = crowdweb("inspect", file(NUMBERS)).refusal
    assert '"-1": 4 votes on 3 images by 2 workers' in refusal
    assert '"": 6 votes' in refusal


def test_a_wide_tables_status_is_named_in_any_spelling(file):
    path = file("image,ann,bob,Review\na,cat,dog,approved\nb,dog,dog,rejected\nc,cat,cat,approved\n")
    assert inspect(path, Mapping(status="review"))["skipped"] == {"rejected": 2}
    with pytest.raises(InputError, match="no column 'verdict'"):
        inspect(path, Mapping(status="verdict"))


@pytest.mark.parametrize(("name", "notes"), [("all.jsonl", 1), ("hall.jsonl", 0)])
def test_doccanos_pooled_export_is_pointed_out(file, name, notes):
    path = file('{"id": 1, "filename": "a.jpg", "label": ["cat"], "Comments": []}\n' * 2, name)
    assert sum("one worker's" in note for note in inspect(path)["notes"]) == notes
