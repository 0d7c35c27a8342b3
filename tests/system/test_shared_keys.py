"""Release 1.1.0 shared a key among all of a project's synsets. Each still shows what it showed."""

import json

import pytest

from tests.compatibility.freeze import answer
from tests.compatibility.shared_keys.freeze import HERE, photos
from tests.system.installation import Api, Installation
from tests.system.test_stored_data import within


def without_coin_flips(path, recorded):
    """A tie with no vote behind it was a label then. Its image still shows, with none."""
    if not isinstance(recorded, dict) or "results" not in recorded:
        return recorded
    rows = []
    for row in recorded["results"]:
        if not (row.get("tie") and row.get("unvoted")):
            rows.append(row)
        elif not path.endswith("/labels/"):
            kept = {name: row[name] for name in ("image", "group", "duplicate") if name in row}
            rows.append(kept | {"label": ""})
    return recorded | {"results": rows}


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_each_synset_keeps_its_pictures_and_features(database, tmp_path, request):
    recorded = json.loads((HERE / "answers.json").read_text())
    settings = request.getfixturevalue("postgres").environment() if database == "PostgreSQL" else {}
    with Installation(tmp_path, CROWDWEB_KEEP_DAYS="36500", **settings) as site:
        site.run("restore", HERE / "backup.zip")
        site.serve()
        api = Api(site.url, recorded["token"])
        for path, expected in recorded["answers"].items():
            expected = without_coin_flips(path, expected)
            assert within(expected, answer(api, path)) == expected, path
        ids = {row["name"]: row["id"] for row in api.all("synsets/")}
        for name, expected in recorded["evidence"].items():
            api.wait(run := api.post(f"synsets/{ids[name]}/runs/", {"method": "auto"}))
            seen = api.get(f"runs/{run['run']}/")["evidence"]["features"]
            assert (seen["names"], seen["images"]) == (
                expected["features"]["names"],
                expected["features"]["images"],
            )

        def shown():
            return {
                name: [row["url"] for row in api.all(f"synsets/{pk}/images/")] for name, pk in ids.items()
            }

        def changed_by(started):
            before = shown()
            api.wait(started())
            api.settle(1)
            return {name for name, urls in shown().items() if urls != before[name]}

        door, token, task = recorded["worker"]
        Api(site.url, token).post(f"{door}/answers/", [{"task": task, "label": "yes"}])
        assert changed_by(lambda: api.upload(1, "image,worker,label\n1,late,no\n", synset="bird")) == set()
        replace = {"synset": "car", "mapping": '{"on_clash": "share"}'}
        assert changed_by(lambda: api.upload(1, photos(50), "car.zip", **replace)) == {"car"}
        (newer,) = (row["id"] for row in api.all("projects/1/imports/") if row["name"] == "newer.zip")
        assert changed_by(lambda: api.post(f"imports/{newer}/undo/")) == {"cat", "furry"}
        assert all(shown()["cat"]) and api.get(f"synsets/{ids['car']}/")["images"] == 12
