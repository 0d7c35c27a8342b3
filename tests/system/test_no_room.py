"""No room to store an upload. A limit on the size of the server's files stands in for a full disk."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.system.stack import Stack
from tests.system.votes import vote_file

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")


@contextmanager
def little_room(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    limits = {pid: resource.prlimit(pid, resource.RLIMIT_FSIZE) for pid in (process.pid, *map(int, children))}
    for pid, (_, hard) in limits.items():
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (200_000, hard))
    yield
    for pid, limit in limits.items():
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limit)


def check(site, web):
    api = site.client()
    project = api.new_project()
    # The first fails in the file store, and the second already in the server's temporary file.
    small, large = vote_file(3000), vote_file(80_000)
    with little_room(web):
        for content in (small, large):
            refused = api.request("POST", f"projects/{project}/imports/", files={"file": ("v.csv", content)})
            assert refused.status_code == 507 and "no room" in refused.json()["detail"]
    assert not api.all(f"projects/{project}/jobs/")
    assert not [path for path in (site.home / "files").rglob("*") if path.is_file()]
    assert api.load(project, small)[0]["images"] == 3000


def test_in_the_embedded_server(site):
    check(site, site.serve())


@pytest.mark.release
def test_under_gunicorn(tmp_path, postgres, redis):
    with Stack(tmp_path, **postgres.migrated(), **redis.environment()) as stack:
        check(stack, stack.up().service["web"])
