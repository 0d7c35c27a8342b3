"""An upgrade from release 1.0.0 that is killed and run again, of a database in which work was under way."""

import json
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.compatibility.freeze import RELEASES
from tests.support import ROOT
from tests.system.installation import Api, Installation
from tests.system.load import query

RELEASE = RELEASES / "1.0.0"


def step(site, *arguments):
    command = [sys.executable, "-m", "tests.system.upgrading", *map(str, arguments)]
    return subprocess.run(command, env=site.environment, cwd=ROOT, check=False).returncode


@pytest.mark.parametrize("database", [pytest.param("SQLite", marks=pytest.mark.release), "PostgreSQL"])
def test_it_can_be_killed_and_then_finishes_what_was_under_way(database, tmp_path, request):
    settings = request.getfixturevalue("postgres").environment() if database == "PostgreSQL" else {}
    with Installation(tmp_path, CROWDWEB_KEEP_DAYS="36500", **settings) as site:
        assert step(site, "leave_unfinished", RELEASE / "backup.zip") == 0
        votes = query(site, "SELECT count(*) FROM imports_vote")
        for migration in (
            "votes.0001_initial",
            "imports.0004_sources_of_imports",
            "imports.0008_fill_image_sets",
        ):
            assert step(site, "migrate", migration) == -signal.SIGKILL
        assert step(site, "migrate", "none") == 0

        site.serve()
        api = Api(site.url, json.loads((RELEASE / "answers.json").read_text())["token"])
        cat = api.all("synsets/")[0]
        project = cat["project"]
        # Its ids are above the dead import's marks, and it takes up one of that import's keys.
        vote = {"synset": cat["name"], "image": "stray", "worker": "newcomer", "label": "yes"}
        api.wait(api.post(f"projects/{project}/votes/", [vote]))
        api.wait(api.upload(project, "image,worker,label\nnew,late,yes\n", synset="cat"))
        api.settle(project)

        assert query(site, "SELECT count(*) FROM votes_vote") == votes - 1 + 2
        strays = "SELECT count(*) FROM synsets_{} WHERE key = 'stray'"
        assert [query(site, strays.format(name)) for name in ("synset", "image", "worker")] == [0, 1, 0]
        assert query(site, "SELECT count(*) FROM synsets_choice WHERE collision = 1") == 1
        counted = {(vote["image"], vote["worker"]) for vote in api.all(f"synsets/{cat['id']}/votes/")}
        assert {("stray", "newcomer"), ("new", "late")} <= counted
        assert len(counted) == api.get(f"synsets/{cat['id']}/")["votes"]
        assert "late" in {row["reason"] for row in api.all(f"synsets/{cat['id']}/exclusions/")}
        assert Counter(job["status"] for job in api.all(f"projects/{project}/jobs/"))["failed"] == 1
