"""The client, against a server that answers from a script."""

import json
import threading
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import requests

from crowdweb.client import Client, Project, ServerError, connection

HANG_UP, AWAY = None, (503, {"detail": "The database is busy."}, {"Retry-After": "7"})
STARTED, NO_JOBS = (202, {"job": 1}, {}), (200, {"next": None, "results": []}, {})
ONE_JOB = (200, {"next": None, "results": [{"id": 2}]}, {})


def job(status, **result):
    state = {"title": "Import", "status": status, "progress": 0, "step": "", "error": "Bad", "result": result}
    return 200, state, {}


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.tokens.append(self.headers["Authorization"])
        if answer := self.server.answers.pop(0):
            status, body, headers = answer
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET


@pytest.fixture
def server(monkeypatch):
    """Its `client` does not sleep, but adds to `pauses`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.tokens, server.pauses = [], []
        clock = SimpleNamespace(sleep=server.pauses.append, monotonic=lambda: sum(server.pauses))
        monkeypatch.setattr(connection, "time", clock)
        server.client = Client(f"http://127.0.0.1:{server.server_port}", "secret", progress=False)
        server.project = Project(server.client, 1, "Animals")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_wait_outlasts_an_outage_and_pauses_as_told(server):
    proxy = (502, b"", {"Content-Type": "text/html", "Retry-After": "soon"})
    server.answers = [AWAY, job("running"), HANG_UP, proxy, AWAY, job("done", rows=3)]
    assert server.client.wait(1) == {"rows": 3}
    assert server.pauses.count(7) == 2


def test_a_call_returns_only_once_the_runs_that_follow_have_ended(server):
    server.answers = [STARTED, job("done"), AWAY, ONE_JOB, job("running"), AWAY, job("failed"), NO_JOBS]
    server.project.embed()
    assert not server.answers


def test_an_outage_that_lasts_is_an_error(server):
    server.answers = [STARTED, job("done"), ONE_JOB, *[AWAY] * 100]
    with pytest.raises(ServerError, match="database is busy") as failed:
        server.project.embed()
    assert failed.value.status == 503 and 290 < sum(server.pauses) <= 300


def test_a_write_is_not_repeated_nor_is_an_address_that_never_answered(server):
    server.answers = [HANG_UP, AWAY]
    with pytest.raises(requests.ConnectionError):
        server.client.projects()
    with pytest.raises(ServerError):
        server.client.create_project("Animals")
    assert not server.pauses


def test_netrc_does_not_replace_the_token(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login somebody password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.answers = [NO_JOBS]
    server.client.projects()
    assert server.tokens == ["Bearer secret"]


def test_only_its_own_notes_are_warnings_at_the_callers_line(server):
    server.answers = [STARTED, job("done", notes=["a", "b"]), ONE_JOB, job("done", notes=["other"]), NO_JOBS]
    server.answers += [job("done", notes=["c"])]
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as shown:
        server.project.embed()
        server.client.wait(3)
    assert [(str(one.message), one.filename) for one in shown] == [(note, __file__) for note in "abc"]


def test_part_of_a_zip_is_not_saved_though_nothing_else_tells_of_the_break(server, tmp_path):
    server.answers = [(200, b"PK\3\4 and no more", {"Content-Type": "application/zip"})]
    (tmp_path / "set.zip").write_text("older")
    with pytest.raises(ServerError, match="broke off"):
        server.client.download("datasets/1/download/", tmp_path / "set.zip")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]
