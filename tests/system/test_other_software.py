"""What Crowdweb assumes of PgBouncer, S3, gunicorn and Redis, tried on the real programs."""

import json
import re
import zipfile

import pytest
from urllib3 import encode_multipart_formdata

from tests.services import PgBouncer, SeaweedFS, SecureRedis
from tests.support import ROOT
from tests.system.installation import Installation
from tests.system.stack import Stack
from tests.system.votes import picture_archive, vote_file

PICTURES = [f"cat/{number}.jpg" for number in range(20)]


def test_behind_pgbouncer_in_transaction_mode(tmp_path, postgres):
    with PgBouncer(postgres) as pool, Installation(tmp_path, **pool.environment()) as site:
        site.serve()
        api = site.client()
        project = api.new_project()
        api.load(project, vote_file(20))
        api.load(project, picture_archive(PICTURES), "pictures.zip")
        more = api.upload(project, vote_file(5, ["dog"]), "dogs.csv")
        api.wait(more)
        api.wait(api.post(f"imports/{more['import']}/undo/"))
        api.settle(project)
        assert len(api.all(f"projects/{project}/labels/")) == 20
        site.run("backup", "all.zip")
        with zipfile.ZipFile(tmp_path / "all.zip") as backup:
            assert json.loads(backup.read("manifest.json"))["files"] >= 20


STORE = """
import os
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage as store

headers = set()
events = store.connection.meta.client.meta.events
events.register("before-send.s3", lambda request, **_: headers.update(map(str.lower, request.headers)))
assert not store.exists("a/missing")
for data in (b"small", os.urandom(9 * 2**20)):  # The second goes in parts.
    name = store.save("a/file", ContentFile(data))
    assert store.open(name).read() == data and store.exists(name)
    store.delete(name)
try:
    store.open(name)
except FileNotFoundError:
    print("authorization" in headers, [name for name in headers if "checksum" in name])
"""


def test_the_manuals_policy_is_enough_for_a_real_s3_server(tmp_path):
    manual = (ROOT / "docs/deployment.md").read_text()
    policy, more = re.search(r'({"Version".*?\n]}).*?add `(.*?)`', manual, re.DOTALL).groups()
    policy = policy.replace('"s3:PutObject"', f'"s3:PutObject", {more}')
    with (
        SeaweedFS(policy.replace("BUCKET", "crowdweb1")) as s3,
        Installation(tmp_path, **s3.environment()) as site,
    ):
        assert site.run("shell", "--no-imports", "-c", STORE).stdout == "True []\n"
        other = s3.environment()["CROWDWEB_S3_BUCKET"]
        refused = site.run("shell", "--no-imports", "-c", STORE, check=False, CROWDWEB_S3_BUCKET=other)
        assert "s3:ListBucket" in refused.stderr


def test_gunicorn_takes_uploads_that_state_no_length(tmp_path):
    with Stack(tmp_path, CROWDWEB_MAX_UPLOAD_BYTES="100000") as stack:
        api = stack.up("web").client()

        def send(path, body, kind):
            return api.request("POST", path, data=iter([body[:9], body[9:]]), headers={"Content-Type": kind})

        project = send("projects/", b'{"name": "Streamed"}', "application/json").json()
        assert project["name"] == "Streamed"
        preview = f"projects/{project['id']}/imports/preview/"
        file = {"file": ("votes.csv", vote_file(20))}
        whole, chunked = api.post(preview, files=file), send(preview, *encode_multipart_formdata(file))
        assert chunked.request.headers["Transfer-Encoding"] == "chunked" and chunked.json() == whole
        large = send(preview, *encode_multipart_formdata({"file": ("votes.csv", "x" * 1_200_000)}))
        assert large.status_code == 413 and "CROWDWEB_MAX_UPLOAD_BYTES" in large.json()["detail"]


@pytest.mark.parametrize(
    ("host", "trusted", "outcome"),
    [("127.0.0.1", True, "0"), ("127.0.0.1", False, "self-signed"), ("localhost", True, "mismatch")],
)
def test_the_certificate_of_redis_is_checked(site, host, trusted, outcome):
    with SecureRedis() as redis:
        url = f"rediss://{host}:{redis.port}/0" + (f"?ssl_ca_certs={redis.certificate}" if trusted else "")
        code = "from crowdweb.core.jobs import broker; print(broker.waiting('bulk'))"
        done = site.run("shell", "--no-imports", "-c", code, REDIS_URL=url)
    assert done.stdout == "0\n" if outcome == "0" else done.stdout == "None\n" and outcome in done.stderr
