"""A project of release 1.1.0 whose synsets have the same keys, in every way that it could part or share them.

Its votes are simulated. To make it, with that release's `crowdweb` first on the PATH:
`python -m tests.compatibility.shared_keys.freeze`
"""

import io
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.compatibility.freeze import answer
from tests.system.installation import Installation

HERE = Path(__file__).parent
KEYS = [str(number) for number in range(1, 13)]


def photos(shade, keys=KEYS):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for key in keys:
            with files.open(f"{key}.png", "w") as file:
                Image.new("RGB", (8, 8), (shade, int(key), 0)).save(file, "PNG")
    return archive.getvalue()


def votes(*synsets, address=""):
    def label(key, worker):
        return "yes" if (int(key) + (worker == 2 and int(key) < 6)) % 2 else "no"

    rows = [
        f"{synset},{key},w{w},{label(key, w)},{address and address + key}"
        for synset in synsets
        for key in KEYS
        for w in range(3)
    ]
    return "\n".join(["synset,image,worker,label,picture", *rows, ""])


def features(seed, keys):
    data, rows = io.BytesIO(), np.random.default_rng(seed).normal(size=(len(keys), 4))
    rows[1] = rows[0]
    np.savez(data, image=keys, features=rows)
    return {"file": (f"{seed}.npz", data.getvalue())}


def fill(api):
    project = api.new_project("Shared keys")
    there = f"projects/{project}"
    api.load(project, votes("cat", "furry"), "pets.csv")
    api.load(project, photos(10), "old.zip")
    api.load(project, photos(20, KEYS[:3]), "newer.zip")
    api.load(project, votes("car"), "car.csv")
    api.load(project, votes("bird"), "bird.csv")
    api.load(project, photos(30, KEYS[:8]), "bird.zip", synset="bird")
    api.load(project, votes("apart"), "apart.csv", mapping='{"on_clash": "apart"}')
    api.load(
        project, votes("near", address="https://near.example/"), "near.csv", mapping='{"on_clash": "apart"}'
    )
    api.load(
        project, votes("far", address="https://far.example/"), "far.csv", mapping='{"on_clash": "apart"}'
    )
    api.load(project, "image,label\n" + "".join(f"{key},yes\n" for key in KEYS), kind="truth", synset="car")
    made = api.post(f"{there}/synsets/", {"name": "made", "choices": ["no", "yes"]})["id"]
    api.wait(api.post(f"synsets/{made}/images/", files={"file": ("made.zip", photos(40, KEYS[:4]))}))
    api.wait(
        api.post(f"synsets/{made}/images/", [{"image": "1"}, {"image": "2", "url": "https://far.example/2"}])
    )
    api.wait(api.post(f"{there}/features/", files=features(1, KEYS[:8])))
    api.wait(api.post(f"{there}/features/", files=features(2, KEYS[4:])))
    api.wait(api.post(f"{there}/features/", files=features(3, KEYS[:6]), data={"synset": "bird"}))
    ids = {row["name"]: row["id"] for row in api.all("synsets/")}
    for name in ("cat", "car", "bird"):
        api.post(f"synsets/{ids[name]}/expert-labels/", [{"image": key, "label": "no"} for key in KEYS[2:5]])
    api.settle(project)
    api.wait(api.post(f"synsets/{ids['car']}/runs/", {"method": "auto"}))
    audit = api.post(f"synsets/{ids['car']}/audits/", {"sample_size": 3})["id"]
    collection = api.post(f"synsets/{ids['car']}/collections/", {"budget": 5, "confidence": 0.999})
    api.settle(project)
    door = f"collect/{collection['link']}"
    token = api.post(f"{door}/join/", {"worker": "simulated"})["token"]
    tasks = type(api)(api.url, token).get(f"{door}/next/")["tasks"]
    api.settle(project)

    paths = [f"audits/{audit}/", f"audits/{audit}/sample/", f"{there}/features/", f"{there}/imports/"]
    for pk in ids.values():
        lists = ("images", "labels", "votes", "key-images", "expert-labels", "duplicates", "outliers")
        paths += [*(f"synsets/{pk}/{name}/" for name in lists), f"synsets/{pk}/similar/?image=1"]
        urls = (row["url"] or "" for row in api.all(f"synsets/{pk}/images/"))
        paths += [url.removeprefix(api.url) for url in urls if url.startswith(api.url)]
    runs = {
        name: api.post(f"synsets/{pk}/runs/", {"method": "auto"})
        for name, pk in ids.items()
        if name != "made"
    }
    evidence = {
        name: api.wait(run) and api.get(f"runs/{run['run']}/")["evidence"] for name, run in runs.items()
    }
    api.settle(project)
    found = {
        path: answer(api, path)
        for path in paths
        if api.request("GET", api.url + path if path[0] == "/" else path).ok
    }
    return {
        "token": api.token,
        "answers": found,
        "evidence": evidence,
        "worker": [door, token, tasks[0]["task"]],
    }


def main():
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as site:
        site.serve(migrated=False)
        (HERE / "answers.json").write_text(json.dumps(fill(site.client())) + "\n")
        site.run("backup", HERE / "backup.zip")


if __name__ == "__main__":
    main()
