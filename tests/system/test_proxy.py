"""Behind the manual's nginx block, no download that breaks off passes for whole."""

import re
import shutil
import subprocess

import pytest
import requests

from crowdweb.client import Client, ServerError
from tests.browser.conftest import browser  # noqa: F401
from tests.services import Service, free_port, wait_for
from tests.support import ROOT, missing
from tests.system.breaking_downloads import content
from tests.system.installation import Installation

BLOCK = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
#: Left to itself, nginx asks by HTTP/1.0, in which the end of a stream looks like a break.
BLOCKS = {"manual": BLOCK, "http-1.0": BLOCK.replace("proxy_http_version 1.1;", "")}
SERVERS = {
    "gunicorn": "gunicorn --threads 2 --no-control-socket --bind",
    "waitress": "waitress-serve --listen",
}
KINDS = ("csv", "jsonl", "zip")
BROKEN = [f"{fault}.{kind}" for fault in ("fails", "cut") for kind in KINDS]


class Nginx(Service):
    def __init__(self, block):
        self.block = block

    def command(self):
        self.give_up_root()
        folders = "".join(
            f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {}"
            f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{self.port}; {self.block} }} }}"
        )
        program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx") or missing("nginx")
        return [program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


@pytest.fixture(scope="module", params=SERVERS)
def upstream(request, tmp_path_factory):
    address = f"127.0.0.1:{free_port()}"
    with Installation(tmp_path_factory.mktemp("site"), PYTHONPATH=str(ROOT)) as site:
        application = "tests.system.breaking_downloads:application"
        site.start(request.param, [*SERVERS[request.param].split(), address, application])
        yield address


@pytest.fixture(scope="module", params=BLOCKS)
def url(request, upstream):
    with (
        Nginx(BLOCKS[request.param].replace("127.0.0.1:8000", upstream)) as nginx,
        requests.Session() as session,
    ):
        session.trust_env, url = False, f"http://127.0.0.1:{nginx.port}/api/v1"
        wait_for(lambda: session.get(f"{url}/whole.csv").ok, "the server", every=0.2)
        yield url


def test_the_client_saves_a_download_whole_or_not_at_all(url, tmp_path):
    client = Client(url, "token", patience=0)
    client.session.trust_env = False
    for name in BROKEN:
        with pytest.raises(ServerError):
            client.download(name, tmp_path / name)
    assert not list(tmp_path.iterdir())
    for kind in KINDS:
        assert client.download(f"whole.{kind}", tmp_path / kind).read_bytes() == content(kind)


def test_curl_fails(url):
    curl = [shutil.which("curl") or missing("curl"), "-fs", "--noproxy", "*"]
    fetched = {
        name: subprocess.run([*curl, f"{url}/{name}"], capture_output=True) for name in (*BROKEN, "whole.csv")
    }
    assert [name for name, done in fetched.items() if done.returncode == 0] == ["whole.csv"]


def test_chromium_fails(url, browser):  # noqa: F811
    page, saved = browser.new_page(), []
    for name in ("cut.csv", "cut.zip", "whole.csv"):
        page.set_content(f'<a href="{url}/{name}">Download</a>')
        with page.expect_download() as started:
            page.get_by_role("link").click()
        saved.append(started.value.failure() is None)
    page.close()
    assert saved == [False, False, True]
