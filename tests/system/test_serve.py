"""`crowdweb serve`: one process, with SQLite and no Redis unless they are set."""

import re
import signal
import socket

import pytest
import requests

from tests.system.installation import Api, Installation
from tests.system.votes import vote_file


def sign_in(url, name, password):
    session = requests.Session()
    session.get(f"{url}/sign-in/")
    form = {"username": name, "password": password, "csrfmiddlewaretoken": session.cookies["csrftoken"]}
    return session.post(f"{url}/sign-in/", form, allow_redirects=False)


def test_first_start_says_how_to_sign_in_and_nothing_else(site):
    server = site.serve(migrated=False)
    password = re.fullmatch(r"Crowdweb is at \S+\nSign in as admin with the password (\S+)\n", server.output)[
        1
    ]
    assert sign_in(site.url, "admin", password).status_code == 302
    assert requests.get(f"{site.url}/static/crowdweb.css").ok

    api = Api(site.url, site.run("add_user", "operator", "--superuser", "--token").stdout.splitlines()[-1])
    (synset,) = api.load(api.new_project(), vote_file(50))
    api.wait(api.post(f"synsets/{synset['id']}/runs/", {"method": "sens-spec"}))
    assert server.stop(signal.SIGINT) == 0
    assert server.output.count("\n") == 2

    again = site.serve()
    assert "changepassword" in again.output and password not in again.output
    assert again.stop(signal.SIGTERM) == 0


def test_other_hosts(site):
    server = site.serve("--host", "localhost")
    assert site.url.startswith("http://localhost:") and requests.get(f"{site.url}/sign-in/").ok
    stranger = requests.get(f"{site.url}/sign-in/", headers={"Host": "lab.example.org"})
    assert stranger.status_code == 400 and "CROWDWEB_URL" in stranger.text

    taken = site.run("serve", "--port", site.url.rpartition(":")[2], check=False)
    assert taken.returncode == 1 and "Cannot listen" in taken.stderr and "Traceback" not in taken.stderr
    server.stop()

    site.serve("--host", "0.0.0.0")
    assert requests.get(f"{site.url}/sign-in/", headers={"Host": "lab.example.org"}).ok


def test_ipv6(site):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    site.serve("--host", "::1")
    assert site.url.startswith("http://[::1]:") and requests.get(f"{site.url}/sign-in/").ok


def test_with_redis_and_postgres(tmp_path, redis, postgres):
    with Installation(tmp_path, **redis.environment(), **postgres.environment()) as site:
        server = site.serve()
        api = site.client()
        (synset,) = api.load(api.new_project(), vote_file(50))
        api.wait(api.post(f"synsets/{synset['id']}/runs/", {"method": "sens-spec"}))
        assert redis.client().info("commandstats")["cmdstat_lpush"]["calls"] >= 3
        assert server.stop() == 0 and server.output.count("\n") == 2
