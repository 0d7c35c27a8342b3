"""An import, its failure, its undo and a live feed at once, with kills: no acknowledged vote is lost or doubled."""

from collections import Counter
from contextlib import contextmanager

import pytest

from tests.services import wait_for
from tests.system.installation import Installation
from tests.system.load import Feed, query
from tests.system.stack import Stack
from tests.system.votes import VOTES_PER_IMAGE, vote_file

pytestmark = pytest.mark.release

IMAGES = 6000
VOTES = IMAGES * VOTES_PER_IMAGE
SETTINGS = {"CROWDWEB_JOB_LOST_SECONDS": "6", "CROWDWEB_MAX_CHOICES": "3"}


@contextmanager
def on_sqlite(folder, request):
    with Installation(folder, **SETTINGS) as site:
        site.serve()

        def kill():
            site.processes[-1].kill()
            site.serve()

        yield site, kill


@contextmanager
def on_postgres(folder, request):
    services = request.getfixturevalue("postgres").migrated() | request.getfixturevalue("redis").environment()
    with Stack(folder, **SETTINGS, **services) as stack:

        def kill():
            for name in ("bulk", "interactive"):
                stack.service[name].kill()
                stack.launch(name)

        yield stack.up(), kill


@pytest.mark.parametrize("installation", [on_sqlite, on_postgres])
def test_no_acknowledged_vote_is_lost_or_doubled(installation, tmp_path, request):
    with installation(tmp_path, request) as (site, kill):
        api = site.client()
        project, good = api.new_project(), vote_file(IMAGES)
        # It fails at its very end, when it has made its keys and staged all its votes.
        bad = good + "cat,cat/0.jpg,odd,maybe\ncat,cat/0.jpg,odder,perhaps\n"

        def staged():
            return query(site, "SELECT count(*) FROM votes_vote") > VOTES / 2

        # It votes on images that the imports make, in the synset that they make.
        with Feed(api, project, "cat", [f"cat/{number}.jpg" for number in range(IMAGES)]) as feed:
            assert "CROWDWEB_MAX_CHOICES" in api.wait(api.upload(project, bad), "failed")["error"]
            feed.wait_for_more()
            imported = api.upload(project, good)
            wait_for(staged, "staged votes", every=0.02)
            kill()
            api.wait(imported)
            feed.wait_for_more()
            seen = len(feed.replies)
            api.wait(feed.replies[seen - 1])
            assert api.all("synsets/", project=project)[0]["votes"] >= VOTES + seen

            undone = api.post(f"imports/{imported['import']}/undo/")
            api.watch(undone, lambda job: job["status"] != "queued")
            kill()
            api.wait(undone)
            feed.wait_for_more()

        api.settle(project)
        (cat,) = api.all("synsets/", project=project)
        stored = Counter(vote["worker"] for vote in api.all(f"synsets/{cat['id']}/votes/", all="true"))
        assert stored == Counter(feed.workers) and cat["votes"] == len(feed.workers)
        assert query(site, "SELECT count(*) FROM votes_vote") == len(feed.workers)
        assert not feed.refusals
        assert Counter(job["status"] for job in api.all(f"projects/{project}/jobs/"))["failed"] == 1
        assert not any(label["stale"] for label in api.all(f"synsets/{cat['id']}/labels/"))
