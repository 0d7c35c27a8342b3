"""Faults and queues in `crowdweb serve`, whose Celery workers are threads."""

import signal

import pytest

from tests.services import wait_for
from tests.system.installation import Installation
from tests.system.load import Expert, query, stalled_at
from tests.system.votes import VOTES_PER_IMAGE, vote_file


@pytest.mark.release
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_the_server_stops_during_an_import(site, how):
    # Only a killed server has to wait for its jobs to be missed.
    site.environment["CROWDWEB_JOB_LOST_SECONDS"] = "8" if how == signal.SIGKILL else "3600"
    server, api = site.serve(), site.client()
    project, images = api.new_project(), 60_000
    (cat,) = api.load(project, vote_file(1000))
    content, before = vote_file(images, ["dog"]), cat["votes"]

    with Expert(api, cat, [f"cat/{number}.jpg" for number in range(1000)]) as expert:
        expert.wait_for_more()
        job = api.upload(project, content)
        wait_for(lambda: query(site, "SELECT max(id) FROM votes_vote") > before, "staged votes", every=0.01)
        code = server.stop(how)
    assert code == (0 if how == signal.SIGINT else -how) and "Traceback" not in server.output
    assert query(site, f"SELECT status FROM core_job WHERE id = {job['job']}") != "done"

    site.serve()
    assert api.wait(job)["attempts"] >= 2
    api.settle(project)
    assert {job["status"] for job in api.all(f"projects/{project}/jobs/")} == {"done"}
    assert [s["votes"] for s in api.all("synsets/", project=project)] == [before, images * VOTES_PER_IMAGE]
    assert query(site, "SELECT count(*) FROM votes_vote") == before + images * VOTES_PER_IMAGE
    assert not expert.lost()


def test_an_experts_run_does_not_wait_behind_bulk_work(tmp_path, postgres):
    with Installation(tmp_path, **postgres.migrated()) as site:
        site.serve()
        api = site.client()
        project = api.new_project()
        cat, dog = api.load(project, vote_file(50, ["cat", "dog"]))
        default = api.all(f"synsets/{cat['id']}/runs/")[0]["method"]
        for synset in (cat, dog):
            label = {"image": f"{synset['name']}/0.jpg", "label": "no"}
            api.post(f"synsets/{synset['id']}/expert-labels/", [label])

        with stalled_at(site, "votes_vote") as reached:
            bulk = [api.upload(project, vote_file(50, ["fox"]))]
            reached()
            bulk.append(api.post(f"projects/{project}/runs/"))
            for method in (default, "tag"):
                api.wait(api.post(f"synsets/{cat['id']}/runs/", {"method": method}))
            assert {api.get(f"jobs/{job['job']}/")["status"] for job in bulk} <= {"queued", "running"}
        for job in bulk:
            api.wait(job)
