"""Votes in, the expert's minute, runs, labels out: through a running server and its Celery workers."""

import csv
import io
import re

import pytest
import requests

from aggregation import aggregate, read_votes
from crowdweb.server.demo import from_votes as demo
from tests import factories
from tests.support import SHARED, needs_shared
from tests.system.installation import Api, Installation

METHODS = ("auto", "majority", "sens-spec", "supervised", "tag")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("site")) as site:
        site.serve()
        yield site.client()


def answer_key_images(api, synset, answer):
    labels = {row["image"]: answer(row["image"]) for row in api.all(f"synsets/{synset['id']}/key-images/")}
    api.post(f"synsets/{synset['id']}/expert-labels/", [{"image": k, "label": v} for k, v in labels.items()])
    api.settle(synset["project"])
    return labels


def labels_of(api, synset, **query):
    return {row["image"]: row["label"] for row in api.all(f"synsets/{synset['id']}/labels/", **query)}


def whole_job(api, path, answer):
    """Holds every step to the library's result. Gives the synset, the expert's labels and each method's."""
    (synset,) = api.load(api.new_project(), path)
    expert = answer_key_images(api, synset, answer)
    assert len(expert) == 32
    votes, found = read_votes(path), {}
    majority = aggregate(votes, "majority").labels
    for method in METHODS:
        started = api.post(f"synsets/{synset['id']}/runs/", {"method": method})
        api.wait(started)
        found[method] = labels_of(api, synset, run=started["run"])
        assert found[method] == aggregate(votes, method, expert).labels
        differing = api.all(f"runs/{started['run']}/disagreements/", limit=7)
        assert {row["image"]: (row["label"], row["majority"]) for row in differing} == {
            key: (label, majority[key]) for key, label in found[method].items() if label != majority[key]
        }
        assert [row["worker"] for row in api.all(f"runs/{started['run']}/workers/")] == list(votes.workers)

    download = api.request("GET", f"synsets/{synset['id']}/labels/", params={"format": "csv"})
    final = list(csv.DictReader(io.StringIO(download.text)))
    assert {row["image"]: row["label"] for row in final} == found["auto"]
    assert {row["image"] for row in final if row["source"] == "expert"} == expert.keys()
    return synset, expert, found


def accuracy(labels, truth, expert):
    right = [labels[key] == label for key, label in truth.items() if key not in expert]
    return sum(right) / len(right)


def test_simulated_votes(api, tmp_path):
    crowd, path = factories.confused_crowd(images=300, workers=30), tmp_path / "votes.csv"
    path.write_text(factories.crowd_csv(crowd))
    synset, _, _ = whole_job(api, path, factories.truth_of(crowd).get)
    assert (synset["votes"], synset["images"], synset["choices"]) == (len(crowd.votes), 300, ["no", "yes"])


@needs_shared
def test_a_real_grid_export(api):
    # The pictures are remote, so these answers are made up.
    synset, _, _ = whole_job(
        api, SHARED / "exports/mturk-grid.csv", lambda key: "yes" if "01." in key else "no"
    )
    # 42 of its slots name no image. Counting "" as an image would give 1,690 votes on 563.
    assert (synset["votes"], synset["images"], synset["workers"]) == (1686, 562, 9)


@needs_shared
def test_32_labels_repair_the_ducks(api):
    with (SHARED / "crowds/ducks/truth.csv").open() as file:
        truth = dict(list(csv.reader(file))[1:])
    _, expert, found = whole_job(api, SHARED / "crowds/ducks/votes.csv", truth.get)
    assert accuracy(found["majority"], truth, expert) == pytest.approx(0.73, abs=0.02)
    assert accuracy(found["supervised"], truth, expert) >= 0.95


def test_the_demo_shows_the_whole_loop(site):
    output = site.serve(command="demo").output
    name, password = re.search(r"Sign in as (\S+) with the password (\S+)", output).groups()
    browser = requests.Session()
    browser.trust_env = False
    token = browser.get(f"{site.url}/sign-in/").cookies["csrftoken"]
    form = {"username": name, "password": password, "csrfmiddlewaretoken": token}
    assert "simulated" in browser.post(f"{site.url}/sign-in/", form).text

    api, story = site.client(), demo.stories()[0]
    synsets = {synset["name"]: synset for synset in api.all("synsets/")}
    assert len(synsets) == 7
    first = api.all(f"synsets/{synsets['drawings']['id']}/suspects/")[0]
    assert first["suggested"] != first["label"]
    agreed = api.get(f"synsets/{synsets['glasses']['id']}/agreement/")
    assert (agreed["votes"], agreed["ordered"], len(agreed["pairs"])) == (180, True, 3) and agreed[
        "split"
    ] > 10
    mouse = synsets[story.name]
    picture = api.all(f"synsets/{mouse['id']}/key-images/")[0]["url"]
    assert api.request("GET", picture).headers["Content-Type"] == "image/jpeg"
    truth = {demo.image_key(0, row): ("no", "yes")[label] for row, label in enumerate(story.crowd.truth)}
    expert = answer_key_images(api, mouse, truth.get)
    rows = api.all(f"synsets/{mouse['id']}/labels/")
    wrong = {
        c: 1 - accuracy({row["image"]: row[c] for row in rows}, truth, expert) for c in ("label", "majority")
    }
    assert wrong["label"] < wrong["majority"] / 2

    alone = api.get(f"synsets/{synsets['shapes']['id']}/rounds/")["outlook"]
    assert alone["judged"] == 32 and alone["wrong"] < 0.5

    things = synsets["things"]
    (collection,) = api.all(f"synsets/{things['id']}/collections/")
    assert collection["state"] == "open" and 0 < collection["votes"] < things["images"]
    visitor = Api(site.url, api.post(f"collect/{collection['link']}/join/", {})["token"])
    assert visitor.get(f"collect/{collection['link']}/next/")["tasks"]
    assert api.all(f"synsets/{things['id']}/key-images/")
    (release,) = api.all(f"projects/{things['project']}/releases/")
    (audit,) = api.all(f"releases/{release['id']}/audits/")
    assert audit["error_rate"]["low"] <= audit["error_rate"]["value"] <= audit["error_rate"]["high"] < 0.5
    (dataset,) = api.all(f"releases/{release['id']}/datasets/")
    assert dataset["done"] and len(dataset["classes"]) == 6
