"""Record a release, so that later ones are held to it: `python -m tests.compatibility.freeze`

Writes releases/VERSION/ with the OpenAPI schema, the public surface, a small data directory with something of
everything (its votes are simulated), a backup of that, and what the API answered about it.
"""

import hashlib
import io
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import django
import numpy as np

from aggregation import __version__
from tests.system.installation import Api, Installation

RELEASES = Path(__file__).parent / "releases"


def answer(api, path):
    """What a route says, without the server's own address. A picture stands as its digest."""
    response = api.request("GET", api.url + path if path.startswith("/") else path)
    assert response.ok and not response.history, (path, response.text)
    kind, text = response.headers["Content-Type"], response.text.replace(api.url, "")
    if kind.startswith("image/"):
        return hashlib.sha256(response.content).hexdigest()
    return json.loads(text) if kind == "application/json" else text


def fill(api):
    """Use every feature that stores something. Gives the routes that show it."""
    from tests import factories
    from tests.system.votes import picture_archive

    crowd = factories.confused_crowd(images=60, workers=10)
    truth, project = factories.truth_of(crowd), api.new_project("Simulated votes")
    (synset,) = api.load(project, factories.crowd_csv(crowd), "cat.csv")
    here, there = f"synsets/{synset['id']}", f"projects/{project}"
    keys = [row["image"] for row in api.all(f"{here}/key-images/")]
    api.load(project, picture_archive([f"{key}.jpg" for key in keys[:2]]), "pictures.zip")
    api.load(project, factories.to_csv(truth.items(), ("image", "label")), "truth.csv", kind="truth")
    api.load(project, "name,definition\ncat,a small feline\n", "definitions.csv", kind="definitions")
    many = [(f"=猫 {i}", f"w{w}", "abc"[(i + w // 2) % 3]) for i in range(4) for w in range(3)]
    other = api.load(project, factories.to_csv([*many, ("skipped", "w0", "")]), "three.csv")[-1]
    undone = api.upload(project, "image,worker,label\nimg001,late,no\n", synset="cat")
    api.wait(undone)
    api.wait(api.post(f"imports/{undone['import']}/undo/"))
    worker = api.all(f"{here}/workers/")[-1]["id"]
    api.wait(api.post(f"{here}/workers/{worker}/exclusion/", {"reason": "a trial"}))
    api.settle(project)

    api.post(f"{here}/expert-labels/", [{"image": keys[0], "label": "ambiguous", "note": "model-labelled"}])
    api.post(
        f"{here}/expert-labels/",
        [{"image": r["image"], "label": truth[r["image"]]} for r in api.all(f"{here}/key-images/")],
    )
    api.settle(project)
    api.post(f"{here}/rounds/")
    audit = api.post(f"{here}/audits/", {"sample_size": 3})["id"]
    api.post(
        f"audits/{audit}/marks/",
        [{"image": r["image"], "label": truth[r["image"]]} for r in api.all(f"audits/{audit}/sample/")],
    )
    api.post(f"{there}/invitations/", {"role": "viewer"})
    api.wait(api.post(f"{there}/releases/", {"name": "v1"}))
    api.settle(project)

    others = [*fill_from_pictures(api), *fill_from_a_lab(api)]

    runs = [run["id"] for run in api.all(f"{here}/runs/")]
    pictures = [row["url"].removeprefix(api.url) for row in api.all(f"{here}/key-images/") if row["url"]]
    return [
        *(
            "projects/",
            "synsets/",
            f"audits/{audit}/",
            f"audits/{audit}/sample/",
            f"synsets/{other['id']}/labels/",
        ),
        *(f"{there}/{name}/" for name in ("imports", "members", "releases", "overview")),
        *(
            f"{here}/{name}/"
            for name in ("labels", "key-images", "expert-labels", "runs", "workers", "exclusions", "choices")
        ),
        *(f"runs/{run}/{name}/" for run in runs[:5] for name in ("disagreements", "workers")),
        f"{there}/labels/?release=v1&format=jsonl",
        f"imports/{undone['import'] - 1}/skipped/",
        *pictures,
        *others,
    ]


def fill_from_pictures(api):
    """A second project, with what needs no imported vote: pictures, features, a collection and a training set."""
    from tests.system.votes import picture_archive

    project, keys = api.new_project("Simulated workers"), [f"pets/{number}.jpg" for number in range(12)]
    there, truth = f"projects/{project}", {key: f"c{number % 2}" for number, key in enumerate(keys)}
    # Enough choices for its arrays to be packed.
    choices = [f"c{number}" for number in range(70)]
    here = f"synsets/{api.post(f'{there}/synsets/', {'name': 'pets', 'choices': choices})['id']}"
    api.wait(api.post(f"{here}/images/", files={"file": ("pets.zip", picture_archive(keys))}))
    api.wait(api.post(f"{here}/images/", [{"image": "far", "url": "https://pictures.example/far.jpg"}]))
    features = io.BytesIO()
    np.savez(features, image=keys, features=np.random.default_rng(0).normal(size=(len(keys), 4)))
    api.wait(api.post(f"{there}/features/", files={"file": ("features.npz", features.getvalue())}))
    predictions = f"image,{','.join(choices)}\n{keys[0]},1{',0' * 69}\n"
    api.wait(api.post(f"{here}/predictions/", files={"file": ("predictions.csv", predictions)}))
    api.wait(
        api.post(f"{there}/votes/", [{"synset": "pets", "image": keys[0], "worker": "fed", "label": "c0"}])
    )

    collection = api.post(f"{here}/collections/", {"budget": 4})
    door = f"collect/{collection['link']}"
    worker = Api(api.url, api.post(f"{door}/join/", {"worker": "simulated"})["token"])
    while not (offer := worker.get(f"{door}/next/"))["done"]:
        if offer["tasks"]:
            worker.post(
                f"{door}/answers/", [{"task": task["task"], "label": "c1"} for task in offer["tasks"]]
            )
    api.post(f"{here}/expert-labels/", [{"image": key, "label": truth[key]} for key in keys[:3]])
    api.settle(project)
    api.wait(run := api.post(f"{here}/runs/", {"method": "auto"}))
    release = api.wait(api.post(f"{there}/releases/", {"name": "v1"}))["result"]["release"]
    audit = f"release-audits/{api.post(f'releases/{release}/audits/', {'sample_size': 10})['id']}"
    sample = api.all(f"{audit}/sample/")
    api.post(
        f"{audit}/marks/",
        [{"synset": "pets", "image": r["image"], "label": truth.get(r["image"], "c0")} for r in sample],
    )
    api.wait(dataset := api.post(f"releases/{release}/datasets/", {"seed": 1}))
    api.settle(project)
    return [
        *(f"{here}/{name}/" for name in ("labels", "images", "votes")),
        *(f"{there}/features/", f"{there}/labels/?release=v1&format=csv", f"runs/{run['run']}/ties/"),
        *(f"collections/{collection['id']}/participants/", f"{audit}/", f"datasets/{dataset['dataset']}/"),
    ]


def fill_from_a_lab(api):
    """A third project: a labelled data set with boxes and metadata, a question of tags, and grades."""
    from tests.labelled import SAMPLES, as_bytes
    from tests.web.importing import zipped

    there = f"projects/{(project := api.new_project('Simulated lab'))}"
    features, keys = io.BytesIO(), ["val2017/1.jpg#8", "val2017/1.jpg#9", "train2017/1.jpg#8"]
    np.savez(features, image=keys, features=np.eye(3), model="simulated")
    sent = {"boxes.zip": zipped(as_bytes(SAMPLES["COCO"].files)), "boxes.npz": features.getvalue()}
    api.wait(
        api.post(f"{there}/imports/", files=[("file", one) for one in sent.items()], data={"kind": "dataset"})
    )
    ticks = "".join(
        f"t{i},w{w},{('cat|dog', 'cat', 'none')[(i + w // 2) % 3]}\n" for i in range(6) for w in range(3)
    )
    api.load(project, f"image,worker,label\n{ticks}", "scene.csv", mapping='{"tags": true}')
    marks = "".join(f"g{i},r{w},{1 + (i + w // 2) % 3}\n" for i in range(6) for w in range(3))
    synsets = api.load(project, f"image,worker,label\n{marks}", "grades.csv", mapping="{}")
    boxes, scene, grades = (
        next(f"synsets/{row['id']}" for row in synsets if row["name"] == name)
        for name in ("boxes", "scene", "grades")
    )
    patients = "".join(f"g{i},p{i // 2}\n" for i in range(6))
    api.load(project, f"image,patient\n{patients}", "patients.csv", kind="metadata", synset="grades")
    assert api.request("PATCH", f"{grades}/", json={"ordered": True}).ok
    api.post(f"{boxes}/expert-labels/", [{"image": "val2017/1.jpg#8", "label": "dog"}])
    api.post(f"{scene}/expert-labels/", [{"image": "t0", "label": "dog"}])
    api.settle(project)
    release = api.wait(api.post(f"{there}/releases/", {"name": "v1"}))["result"]["release"]
    api.wait(back := api.post(f"releases/{release}/datasets/", {"layout": "original", "synsets": ["boxes"]}))
    api.settle(project)
    return [
        *(f"{synset}/labels/" for synset in (boxes, scene, grades)),
        *(f"{boxes}/suspects/", f"{boxes}/metadata/", f"{grades}/metadata/", f"{grades}/agreement/"),
        *(f"{there}/labels/?release=v1&format=csv", f"datasets/{back['dataset']}/"),
    ]


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.compatibility.surface import surface

    release = RELEASES / __version__
    release.mkdir(parents=True)  # A release that is recorded stays as it is.
    (release / "surface.txt").write_text("\n".join(surface()) + "\n")
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as site:
        site.run("spectacular", "--format", "openapi-json", "--file", release / "openapi.json")
        server, api = site.serve(), site.client()
        answers = {path: answer(api, path) for path in fill(api)}
        (release / "answers.json").write_text(json.dumps({"token": api.token, "answers": answers}) + "\n")
        site.run("backup", release / "backup.zip")
        server.stop()
        with closing(sqlite3.connect(site.home / "crowdweb.sqlite3")) as database:
            database.execute("VACUUM")
        (site.home / "secret-key").unlink()
        shutil.make_archive(str(release / "home"), "zip", site.home)


if __name__ == "__main__":
    main()
