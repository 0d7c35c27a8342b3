"""What any release stored opens whole: its data directory, and its backup on either database."""

import hashlib
import io
import json
import shutil
import zipfile
from functools import reduce
from operator import getitem

import pytest

from tests.compatibility.freeze import RELEASES, answer
from tests.system.installation import Api, Installation
from tests.system.tables import schema_of

_KNOWN = "1.0.0 credited the method with expert labels that the run had seen"
_NO_GAIN = {"value": 0, "low": 0, "high": 0}
#: Recorded answers that were wrong, by release: the route, the place in its answer, what is right, and why.
CORRECTED = {
    "1.0.0": [
        ("audits/1/", ("gain",), _NO_GAIN, _KNOWN),
        ("audits/1/", ("verdict",), "can't tell", _KNOWN),
        (
            "audits/1/",
            ("sentence",),
            "auto and majority vote differ only where the run saw the expert's label, so neither beats the other.",
            _KNOWN,
        ),
        *(
            ("audits/1/", (side, figure), right, _KNOWN)
            for side in ("method", "majority")
            for figure, right in {
                "recognised": 0,
                "typical": None,
                "false_positives": None,
                "missed": {"value": 0, "low": 0, "high": 19},
            }.items()
            if (side, figure) != ("method", "missed")
        ),
    ]
}


def corrected(release, answers):
    for path, (*parents, name), right, reason in CORRECTED.get(release.name, []):
        place = reduce(getitem, parents, answers[path])
        assert place[name] != right, f"This needs no correction: {path} {name} ({reason})"
        place[name] = right
    return answers


def with_pairs(recorded):
    """A run's table of `cells` is now given as the `pairs` that have images."""
    if isinstance(recorded, list):
        return list(map(with_pairs, recorded))
    if not isinstance(recorded, dict):
        return recorded
    now = {key: with_pairs(value) for key, value in recorded.items()}
    if {"cells", "choices"} <= now.keys() and all(isinstance(row, list) for row in now["cells"]):
        rows = enumerate(now.pop("cells"))
        now["pairs"] = [[i, j, size] for i, row in rows for j, size in enumerate(row) if size]
    return now


def within(old, new):
    """`new`, without the fields that later releases added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return pytest.approx(new) if isinstance(new, float) else new


def judge_again(api, audit):
    """A stored mark is replaced and not disputed, and a stand-in comes from the stored order."""
    before, sample = api.get(audit), api.all(f"{audit}sample/")
    image = {name: sample[0][name] for name in ("synset", "image") if name in sample[0]}
    during = api.post(f"{audit}marks/", [image | {"label": "unseen"}])
    assert (during["id"], during["judged"], during["planned"]) == (1, before["judged"] - 1, before["planned"])
    label = {"positive": "yes", "negative": "no"}.get(sample[0]["finding"], sample[0]["finding"])
    assert api.post(f"{audit}marks/", [image | {"label": label}]) == before


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("form", ["directory", "backup", "backup on PostgreSQL"])
def test_it_opens_whole_and_works_on(release, form, tmp_path, request):
    recorded = json.loads((release / "answers.json").read_text())
    database = request.getfixturevalue("postgres").environment() if "PostgreSQL" in form else {}
    new = Installation(tmp_path / "new", **request.getfixturevalue("postgres").migrated() if database else {})
    new.skip_migrating()
    # Or the sweep would prune the fixture's old runs as it ages.
    with Installation(tmp_path, CROWDWEB_KEEP_DAYS="36500", **database) as site:
        if form == "directory":
            shutil.unpack_archive(release / "home.zip", site.home)
        else:
            site.run("restore", release / "backup.zip")
        site.serve()
        # A new database gets its tables in one step, and this one has been through the migrations.
        assert schema_of(site) == schema_of(new)
        api = Api(site.url, recorded["token"])
        for path, expected in corrected(release, with_pairs(recorded["answers"])).items():
            assert within(expected, answer(api, path)) == expected, path
        for audit in {"audits/1/", "release-audits/1/"} & recorded["answers"].keys():
            judge_again(api, audit)
        for frozen in api.all("projects/1/releases/"):
            csv = answer(api, f"projects/1/labels/?release={frozen['name']}&format=csv")
            assert hashlib.sha256(csv.encode()).hexdigest() == frozen["checksum"]
            assert "Krippendorff's alpha = 0." in api.get(f"releases/{frozen['id']}/")["paragraph"]
            assert api.post(f"releases/{frozen['id']}/audits/", {"sample_size": 30})["planned"] == 30
            made = api.post(f"releases/{frozen['id']}/datasets/")
            api.wait(made)
            assert api.request("GET", f"datasets/{made['dataset']}/download/").content.startswith(b"PK")
        if "datasets/1/" in recorded["answers"]:
            with zipfile.ZipFile(io.BytesIO(api.request("GET", "datasets/1/download/").content)) as stored:
                lines = [stored.read(f"{split}/metadata.jsonl").count(b"\n") for split in ("train", "test")]
            assert lines == recorded["answers"]["datasets/1/"]["counts"]["splits"]
        if release.name == "1.0.0":
            (audit,) = api.get("releases/1/")["superseded_audits"]
            assert (audit["frozen_verdict"], audit["verdict"], audit["gain"]) == (
                "better",
                "can't tell",
                _NO_GAIN,
            )
            assert api.get("releases/1/card/")["synsets"][0]["audits"][0]["verdict"] == "better"

        # A mark that trains nothing leaves each stored run as fresh or as stale as it was.
        for synset in api.all("synsets/"):
            runs, labels = f"synsets/{synset['id']}/runs/", f"synsets/{synset['id']}/labels/"
            before = {run["id"]: run["stale"] for run in api.all(runs)}
            for row in [row for row in api.all(labels) if row["source"] != "expert"][-1:]:
                api.post(
                    f"synsets/{synset['id']}/expert-labels/", [{"image": row["image"], "label": "ambiguous"}]
                )
                assert api.get(f"synsets/{synset['id']}/")["revision"] > synset["revision"]
            assert before.items() <= {run["id"]: run["stale"] for run in api.all(runs)}.items()

        cat = api.all("synsets/")[0]
        grown = api.load(cat["project"], "image,worker,label\nnew,late,yes\n", synset="cat")[0]
        assert (grown["votes"], grown["images"]) == (cat["votes"] + 1, cat["images"] + 1)
        assert not any(row["stale"] for row in api.all(f"synsets/{cat['id']}/labels/"))
