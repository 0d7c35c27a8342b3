"""Write votes as each platform would. A vote is (image, worker, label), and the labels are yes and no."""

import csv
import gzip
import io
import json
import zipfile
from collections import defaultdict

import openpyxl
import pytest

from aggregation.readers import Mapping, NeedsChoice, read_synsets

TIME = "Wed Feb 20 11:04:42 PST 2019"
SLOTS = 11


def as_csv(records, separator=",", line_end="\n"):
    text = io.StringIO()
    columns = list(dict.fromkeys(name for record in records for name in record))
    writer = csv.DictWriter(text, columns, delimiter=separator, lineterminator=line_end)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()


def as_xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return data.getvalue()


def read(path, **mapping):
    """The votes that count, as a set."""
    return {
        (votes.images[image], votes.workers[worker], votes.choices[choice])
        for synset in read_synsets(path, Mapping.from_dict(mapping)).synsets.values()
        for votes in [synset.votes]
        for image, worker, choice in zip(votes.image, votes.worker, votes.choice, strict=True)
    }


def labels(path, **mapping):
    return {(image, label) for image, _, label in read(path, **mapping)}


def asked(path, **mapping):
    """The question that a file raises."""
    with pytest.raises(NeedsChoice) as caught:
        read(path, **mapping)
    return caught.value


def plain(votes):
    return [{"image": image, "worker": worker, "label": label} for image, worker, label in votes]


def wide(votes):
    rows = defaultdict(dict)
    for image, worker, label in votes:
        rows[image] |= {"image": image, worker: label}
    return list(rows.values())


def assignment(number, worker, cells, status="Submitted"):
    fixed = {"HITId": f"H{number}", "Title": "Pets", "AssignmentId": f"A{number}", "WorkerId": worker}
    return fixed | {"AssignmentStatus": status, "SubmitTime": TIME, "WorkTimeInSeconds": "22"} | cells


def single(answer):
    return lambda votes: [
        assignment(n, worker, {"Input.image_url": image} | answer(label))
        for n, (image, worker, label) in enumerate(votes)
    ]


def slotted(answers):
    """Each worker's votes in HITs of eleven slots, so that image1 is a prefix of image11."""

    def write(votes):
        by_worker = defaultdict(list)
        for image, worker, label in votes:
            by_worker[worker].append((image, label))
        rows = []
        for worker, own in by_worker.items():
            for start in range(0, len(own), SLOTS):
                shown = dict(enumerate(own[start : start + SLOTS], 1))
                inputs = {f"Input.image{n}": shown.get(n, [""])[0] for n in range(1, SLOTS + 1)}
                labels = {n: shown.get(n, ["", ""])[1] for n in sorted(range(1, SLOTS + 1), key=str)}
                rows.append(assignment(len(rows), worker, inputs | answers(labels)))
        return rows

    return write


def tick(ticked):
    return "true" if ticked else "false"


def toloka(votes):
    return [
        {"INPUT:image": i, "OUTPUT:result": label, "ASSIGNMENT:worker_id": w, "ASSIGNMENT:status": "APPROVED"}
        for i, w, label in votes
    ]


def appen(votes):
    return [
        {
            "_unit_id": image,
            "_created_at": "2/3/2019 10:00:00",
            "_id": n,
            "_tainted": "false",
            "_worker_id": worker,
        }
        | {"_ip": "192.0.2.1", "_city": "Springfield", "is_pet": label, "is_pet_gold": ""}
        for n, (image, worker, label) in enumerate(votes)
    ]


def zooniverse(votes):
    return [
        {"classification_id": n, "user_name": worker, "user_ip": "ab12", "workflow_name": "Pets"}
        | {"created_at": "2022-06-25 06:00:29 UTC", "subject_ids": image}
        | {"annotations": json.dumps([{"task": "T0", "task_label": "A pet?", "value": label}])}
        for n, (image, worker, label) in enumerate(votes)
    ]


def annotation(number, worker, label, **more):
    result = [{"from_name": "pet", "type": "choices", "value": {"choices": [label]}}] if label else []
    return {"id": number, "completed_by": worker, "result": result} | more


def label_studio(votes):
    tasks = defaultdict(list)
    for n, (image, worker, label) in enumerate(votes):
        tasks[image].append(annotation(n, {"id": worker} if n % 2 else worker, label))
    return [
        {"id": n, "annotations": own, "data": {"image": image}}
        for n, (image, own) in enumerate(tasks.items())
    ]


def label_studio_flat(votes):
    return [
        {
            "image": image,
            "id": image,
            "choice": label,
            "annotator": worker,
            "annotation_id": n,
            "lead_time": 1.5,
        }
        for n, (image, worker, label) in enumerate(votes)
    ]


TABLES = {
    "plain": plain,
    "wide": wide,
    "mturk single": single(lambda label: {"Answer.category.label": label}),
    "mturk radio": single(
        lambda label: {f"Answer.q.{option}": tick(label == option) for option in ("no", "yes")}
    ),
    "mturk form": single(
        lambda label: {
            "Answer.taskAnswers": json.dumps([{"q": {"yes": label == "yes", "no": label == "no"}}])
        }
    ),
    "mturk slots": slotted(lambda labels: {f"Answer.choice{n}": label for n, label in labels.items()}),
    "mturk grid": slotted(
        lambda labels: {
            "Answer.selected": "|".join(f"image{n}" for n in labels if labels[n] == "yes") or "{}"
        }
    ),
    "mturk checkboxes": slotted(
        lambda labels: {f"Answer.image{n}.on": tick(labels[n] == "yes") for n in labels}
    ),
    "mturk radio slots": slotted(
        lambda labels: {f"Answer.q{n}.{o}": tick(labels[n] == o) for n in labels for o in ("no", "yes")}
    ),
    "toloka": toloka,
    "appen": appen,
    "zooniverse": zooniverse,
    "label studio flat": label_studio_flat,
}


def _rows(records):
    return list(csv.reader(io.StringIO(as_csv(records).decode())))


FILES = {
    "csv": as_csv,
    "tsv": lambda records: as_csv(records, "\t"),
    "excel csv": lambda records: as_csv(records, ";", "\r\n").decode().encode("utf-16"),
    "json": lambda records: json.dumps(records, indent=1).encode(),
    "json lines": lambda records: "\n".join(map(json.dumps, records)).encode(),
    "xlsx": lambda records: as_xlsx(Sheet=_rows(records)),
    "gzip": lambda records: gzip.compress(as_csv(records), mtime=0),
    "zip": lambda records: as_zip({"votes.csv": as_csv(records), "README": "Our votes."}),
}
#: Name → a function from votes to a file's bytes.
WRITERS = {
    f"{layout}, {kind}": lambda votes, table=table, file=file: file(table(votes))
    for layout, table in TABLES.items()
    for kind, file in FILES.items()
} | {
    f"label studio, {kind}": lambda votes, kind=kind: FILES[kind](label_studio(votes))
    for kind in ("json", "json lines")
}
