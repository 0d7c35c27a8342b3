"""Processes die while a crowd votes. Every acknowledged answer counts exactly once, and the collection ends."""

import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.services import wait_for
from tests.system.crowd import Crowd, open_collection
from tests.system.stack import Stack


@pytest.mark.release
def test_the_server_a_celery_worker_and_redis_are_killed_in_turn(tmp_path, postgres, redis):
    services = postgres.migrated() | redis.environment()
    with Stack(tmp_path, CROWDWEB_JOB_LOST_SECONDS="4", **services) as stack:
        api = stack.up().client()
        collection = open_collection(api, 150, max_votes=5, confidence=0.99999)
        path = f"collections/{collection['id']}/"
        with Crowd(api, collection, workers=6, pause=0.25) as crowd:
            crowd.wait_for_more()
            stack.service["web"].kill()
            stack.launch("web")
            crowd.wait_for_more()
            assert crowd.failures
            crowd.failures.clear()

            for name in ("interactive", "bulk"):
                stack.service[name].kill()
            crowd.wait_for_more()
            for name in ("interactive", "bulk"):
                stack.launch(name)
            redis.stop(signal.SIGKILL)
            try:
                crowd.wait_for_more()
            finally:
                redis.start()

            # It can end only by runs and plans, so those must have come back too.
            assert api.request("PATCH", path, json={"max_votes": 1}).ok
            crowd.pause = 0.1
            wait_for(lambda: api.get(path)["state"] == "done", "the collection to end", every=0.3)
        api.settle(collection["project"])

        assert not [failure for failure in crowd.failures if isinstance(failure[1], int)]
        assert not crowd.mismatches()
        counted = api.get(f"synsets/{collection['synsets'][0]}/")["votes"]
        assert counted == api.get(path)["votes"] == len(crowd.acknowledged) >= 150


def test_a_killed_server_on_sqlite_ends_at_exactly_its_budget(site):
    site.environment["CROWDWEB_JOB_LOST_SECONDS"] = "4"
    server, api = site.serve(), site.client()
    collection = open_collection(api, 60, budget=80, confidence=0.99999)
    with Crowd(api, collection, workers=6, pause=0.1) as crowd:
        crowd.wait_for_more(20)
        server.kill()
        site.serve()
        wait_for(lambda: api.get(f"collections/{collection['id']}/")["state"] == "done", "the end", every=0.3)
    api.settle(collection["project"])
    assert crowd.failures and not crowd.mismatches()
    assert api.get(f"synsets/{collection['synsets'][0]}/")["votes"] == len(crowd.acknowledged) == 80


def test_a_large_body_for_a_link_is_refused_before_it_is_sent(site):
    site.serve()
    for header, value in (("Content-Length", "200000000"), ("Transfer-Encoding", "chunked")):
        with closing(HTTPConnection(urlsplit(site.url).netloc, timeout=30)) as connection:
            connection.putrequest("POST", "/api/v1/collect/unknown/answers/")
            connection.putheader(header, value)
            connection.endheaders(b"bebc200\r\n" + b" " * (2**20 - 9) if value == "chunked" else None)
            response = connection.getresponse()
            assert response.status == 413 and b"at most 1 MiB" in response.read()
