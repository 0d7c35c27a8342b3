"""The Python client, against a real server."""

import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

from aggregation import InputError
from crowdweb.client import Client, ServerError
from tests.system.installation import Installation

#: Whole numbers throughout, and one vote missing, which makes pandas hold the labels as floats.
VOTES = pd.DataFrame(
    [(image, worker, (image + (worker == image % 7)) % 2) for image in range(40) for worker in range(5)]
    + [(0, 9, None)],
    columns=["image", "worker", "label"],
)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("site")) as site:
        site.serve()
        client = Client(f"{site.url}/", site.client().token, progress=False)
        client.session.trust_env = False
        yield client


def test_it_imports_no_django():
    code = "import sys, crowdweb.client; print([name for name in sys.modules if name.startswith('django')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_from_a_frame_to_labels_and_back(client):
    project = client.create_project("Frames")
    assert project.labels().empty and "label" in project.votes()
    assert project.upload(VOTES, synset='odd "one"')["votes"]["new"] == 200
    synset = client.project("Frames").synset('odd "one"')
    labels = synset.labels().set_index("image")
    assert labels["label"].to_dict() == {str(image): str(image % 2) for image in range(40)}
    assert set(labels["source"]) == {"run"} and not labels["stale"].any()

    keys = synset.key_images()
    synset.send_expert_labels(pd.Series({int(key): int(key) % 2 for key in keys}))
    assert synset.run()["expert_labels"] == len(keys) > 0
    assert (project.labels()["source"] == "expert").sum() == len(keys)
    assert len(list(client.results(f"synsets/{synset.id}/labels/", limit=7))) == 40

    copy = client.create_project("Copy")
    copy.upload(pl.DataFrame(synset.votes()[["synset", "image", "worker", "label"]].to_dict("list")))
    assert copy.labels()["label"].tolist() == labels["label"].tolist()


def test_the_loop_with_no_crowd(client):
    noise = np.random.default_rng(0).normal(size=(90, 8))
    truth = {str(n): ("cat", "dog", "fox")[n % 3] for n in range(90)}
    project = client.create_project("Alone")
    pets = project.create_synset("pets", ["cat", "dog"])
    pets.add_addresses({key: f"https://pictures.example/{key}.jpg" for key in truth})
    project.add_features(dict(zip(truth, noise + 8 * np.eye(8)[np.arange(90) % 3], strict=True)))
    pets.add_choice("fox")
    while not pets.outlook()["stop"]:
        pets.send_expert_labels({key: truth[key] for key in pets.next_round()})
    assert 16 <= pets.outlook()["judged"] < 90
    assert pets.labels().set_index("image")["label"].to_dict() == truth
    with pytest.raises(ServerError, match="Embed the pictures first"):
        pets.search("a fox")


def test_from_pictures_to_a_training_set(client, tmp_path):
    (tmp_path / "photos/more").mkdir(parents=True)
    noise = np.random.default_rng(0)
    names = [f"more/{number}.png" for number in range(20)]
    for name in names:
        Image.fromarray(noise.integers(0, 256, (16, 16, 3), dtype=np.uint8)).save(tmp_path / "photos" / name)
    project = client.create_project("Pictures")
    synset = project.create_synset("pets", ["cat", "dog"])
    synset.add_pictures(tmp_path / "photos")
    synset.add_addresses({"far": "https://pictures.example/far.jpg"})
    project.add_features({name: noise.normal(size=4) for name in names})
    synset.add_predictions(pd.DataFrame({"cat": 0.5, "dog": 0.5}, index=pd.Index(names, name="image")))
    assert synset.details()["images"] == 21
    assert {row["kind"] for row in client.results(f"projects/{project.id}/features/")} == {
        "features",
        "predictions",
    }

    collection = synset.open_collection(budget=30)
    assert (collection["state"], collection["budget"]) == ("open", 30) and collection["link"] in collection[
        "url"
    ]

    synset.send_expert_labels({name: ("cat", "dog")[number % 2] for number, name in enumerate(names)})
    assert project.release("v1")["name"] == "v1"
    assert len(project.labels("v1")) == 20
    with zipfile.ZipFile(project.training_set("v1", tmp_path / "set.zip", seed=1)) as archive:
        assert sum(name.endswith(".png") for name in archive.namelist()) == 20


def test_errors_carry_the_servers_message(client, tmp_path):
    project = client.create_project("Errors")
    with pytest.raises(ServerError, match="worker") as failed:
        project.upload(pd.DataFrame({"image": ["a"], "label": ["yes"]}), mapping={"worker": "who"})
    assert failed.value.status is None
    with pytest.raises(ServerError, match="name") as refused:
        client.create_project("")
    assert refused.value.status == 400
    with pytest.raises(ServerError, match="no such route"):
        client.download("nothing/", tmp_path / "file")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="no synset 'cat'"):
        project.synset("cat")


def test_a_job_shows_a_progress_bar(client, capsys, monkeypatch):
    monkeypatch.setattr(client, "progress", True)
    client.create_project("Bar").upload(VOTES, synset="odd")
    assert "Import votes.csv: 100%" in capsys.readouterr().err
