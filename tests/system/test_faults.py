"""Faults in the production stack. Afterwards all that was acknowledged is there once, and no job hangs."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from celery import Celery

from tests.services import wait_for
from tests.system.load import Expert, query, stalled_at
from tests.system.stack import Stack
from tests.system.votes import VOTES_PER_IMAGE, vote_file

pytestmark = pytest.mark.release

IMAGES = 2000
VOTES = IMAGES * VOTES_PER_IMAGE
#: An import has staged all its votes by the time it first writes here; a run has computed its labels.
ARRAYS = "synsets_block"


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres, redis, s3):
    services = postgres.migrated() | redis.environment() | s3.environment()
    with Stack(tmp_path_factory.mktemp("stack"), CROWDWEB_JOB_LOST_SECONDS="8", **services) as stack:
        yield stack.up()


@pytest.fixture(scope="module")
def api(stack):
    return stack.client()


@pytest.fixture
def project(api):
    return api.new_project()


@pytest.fixture
def cat(api, project):
    return api.load(project, vote_file(IMAGES))[0]


@pytest.fixture
def expert(api, cat):
    return Expert(api, cat, [f"cat/{number}.jpg" for number in range(IMAGES)])


@pytest.fixture
def second_bulk(stack, redis):
    first, second = stack.service["bulk"], stack.launch("bulk")
    wait_for(lambda: [c["cmd"] for c in redis.client().client_list()].count("brpop") == 3, "both to listen")
    yield
    second.stop()
    stack.service["bulk"] = first


def assert_whole(stack, api, project, *names):
    """These synsets have their votes exactly once, and every job is done."""
    api.settle(project)
    assert {job["status"] for job in api.all(f"projects/{project}/jobs/")} == {"done"}
    synsets = api.all("synsets/", project=project)
    assert [(synset["name"], synset["votes"]) for synset in synsets] == [(name, VOTES) for name in names]
    for synset in synsets:
        assert staged(stack, project, synset["name"]) == VOTES
        labels = api.all(f"synsets/{synset['id']}/labels/", limit=5000)
        assert len(labels) == IMAGES and "majority" not in {label["source"] for label in labels}


def staged(stack, project, name):
    rows = "votes_vote JOIN synsets_synset s ON s.id = synset_id"
    return query(stack, f"SELECT count(*) FROM {rows} WHERE s.project_id = %s AND s.name = %s", project, name)


def test_a_celery_worker_is_killed_during_an_import(stack, api, project, expert):
    with expert:
        with stalled_at(stack, ARRAYS) as reached:
            job = api.upload(project, vote_file(IMAGES, ["dog"]))
            reached()
            stack.service["bulk"].kill()
        assert staged(stack, project, "dog") == VOTES and len(api.all("synsets/", project=project)) == 1
        stack.launch("bulk")
        assert api.wait(job)["attempts"] >= 2
    assert expert.acknowledged and not expert.failures and not expert.lost()
    assert_whole(stack, api, project, "cat", "dog")


def test_a_celery_worker_is_killed_during_a_run(stack, api, project, cat):
    with stalled_at(stack, ARRAYS) as reached:
        started = api.post(f"synsets/{cat['id']}/runs/", {"method": "sens-spec"})
        reached()
        stack.service["interactive"].kill()
    stack.launch("interactive")
    assert api.wait(started)["attempts"] >= 2
    assert len(api.all(f"synsets/{cat['id']}/labels/", run=started["run"], limit=5000)) == IMAGES
    assert [run["method"] for run in api.all(f"synsets/{cat['id']}/runs/")].count("sens-spec") == 1
    assert_whole(stack, api, project, "cat")


def test_redis_stops_and_comes_back_empty(stack, api, project, cat, expert, redis):
    # The first job's message is in Redis when it goes. The others' never get there.
    stack.service["bulk"].stop()
    jobs = [api.upload(project, vote_file(IMAGES, ["dog"]))]
    wait_for(lambda: redis.client().llen("bulk"), "the message")
    redis.stop(signal.SIGKILL)
    try:
        stack.launch("bulk")
        with expert:
            jobs.append(api.upload(project, vote_file(IMAGES, ["fox"])))
            jobs.append(api.post(f"synsets/{cat['id']}/runs/", {"method": "tag"}))
            expert.wait_for_more()
        ready = requests.get(f"{stack.url}/readyz")
        assert (ready.status_code, ready.json()["broker"]) == (200, "down")
        assert {api.get(f"jobs/{job['job']}/")["status"] for job in jobs} == {"queued"}
    finally:
        redis.start()
    assert not expert.failures and not expert.lost()
    assert_whole(stack, api, project, "cat", "dog", "fox")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shutdown", "crash"])
def test_postgres_restarts_under_load(stack, api, project, cat, expert, postgres, how):
    with expert:
        with stalled_at(stack, ARRAYS) as reached:
            api.upload(project, vote_file(IMAGES, ["dog"]))
            reached()
            api.post(f"synsets/{cat['id']}/runs/", {"method": "tag"})
            expert.wait_for_more()
            postgres.stop(how)
        try:
            wait_for(lambda: expert.failures, "a label to be refused")
            assert requests.get(f"{stack.url}/readyz").status_code == 503
            assert requests.get(f"{stack.url}/healthz").status_code == 200
        finally:
            postgres.start()
        expert.wait_for_more(10)
    assert set(expert.failures) == {503} and not expert.lost()
    assert_whole(stack, api, project, "cat", "dog")


def test_a_task_is_delivered_twice(stack, api, project, redis, second_bulk):
    def deliver():
        with Celery(broker=stack.environment["REDIS_URL"], set_as_current=False) as sender:
            sender.send_task("crowdweb.job", args=[job["job"]], queue="bulk")
        wait_for(lambda: not redis.client().llen("bulk"), "a Celery worker to take it")

    with stalled_at(stack, ARRAYS) as reached:
        job = api.upload(project, vote_file(IMAGES))
        reached()
        deliver()
    done = api.wait(job)
    deliver()
    assert_whole(stack, api, project, "cat")
    assert api.wait(job) == done and done["attempts"] == 1


def test_two_imports_of_one_file_at_once(stack, api, project, second_bulk):
    content, together = vote_file(IMAGES), threading.Barrier(2)

    def upload(_):
        together.wait()
        return api.upload(project, content)

    with stalled_at(stack, ARRAYS) as reached, ThreadPoolExecutor(2) as pool:
        jobs = list(pool.map(upload, range(2)))
        reached()
    for job in jobs:
        api.wait(job)
    assert_whole(stack, api, project, "cat")


def test_a_cancelled_import_leaves_nothing(stack, api, project, cat):
    with stalled_at(stack, ARRAYS) as reached:
        job = api.upload(project, vote_file(IMAGES, ["dog"]))
        reached()
        assert api.post(f"jobs/{job['job']}/cancel/")["cancelled"]
    assert api.wait(job, "failed")["error"] == "Cancelled."
    assert staged(stack, project, "dog") == 0 and api.all("synsets/", project=project) == [cat]


def test_the_file_store_is_away(stack, api, project, s3):
    bucket = stack.environment["CROWDWEB_S3_BUCKET"]
    s3.stop()
    try:
        refused = api.request("POST", f"projects/{project}/imports/", files={"file": ("v.csv", vote_file(5))})
    finally:
        s3.start()
        s3.client().create_bucket(Bucket=bucket)
    assert refused.status_code in (503, 507) and not api.all(f"projects/{project}/jobs/")
    api.upload(project, vote_file(IMAGES))
    assert_whole(stack, api, project, "cat")
