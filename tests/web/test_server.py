"""Probes, logs, and the answers to outages."""

import errno
import json
import logging
import secrets

import pytest
from django.db import OperationalError
from django.db.migrations.recorder import MigrationRecorder
from django.test import Client
from django.urls import reverse

from crowdweb.core.jobs import broker
from crowdweb.server import health
from crowdweb.server.logs import Formatter, without_secrets


@pytest.fixture
def lines(caplog):
    """`lines()` gives what was logged, as production writes it."""
    caplog.set_level(logging.INFO, "crowdweb")
    before = caplog.handler.formatter
    caplog.handler.setFormatter(Formatter(plain=False))
    yield lambda: [json.loads(line) for line in caplog.text.splitlines()]
    caplog.handler.setFormatter(before)


def break_projects(monkeypatch, error):
    def fail(*args):
        raise error

    monkeypatch.setattr("crowdweb.accounts.projects.access.role_in", fail)


def test_probes_need_no_account_host_name_or_https(db, client, settings, django_assert_num_queries):
    settings.SECURE_SSL_REDIRECT = True
    with django_assert_num_queries(0):
        assert client.get("/healthz", headers={"Host": "lab.example.org"}).json() == {"status": "ok"}
    assert client.get("/readyz/").json() == {"status": "ok", "database": "ok", "broker": "ok"}
    assert client.post("/readyz").status_code == 405


def test_ready_needs_the_migrations_but_no_broker(db, client, monkeypatch):
    monkeypatch.setattr(broker, "waiting", lambda queue: None)
    answer = client.get("/readyz")
    assert (answer.status_code, answer.json()["status"]) == (200, "degraded")
    monkeypatch.setattr(health, "_was_migrated", False)
    MigrationRecorder.Migration.objects.filter(app="votes").delete()
    answer = client.get("/readyz")
    assert (answer.status_code, answer.json()["database"]) == (503, "not migrated")


def test_each_request_has_one_line_with_its_id_route_and_user(api, web, admin, project, lines):
    answer = api(admin).get(reverse("api:jobs", args=[project.pk]), {"private": "words"})
    web(admin).get(reverse("jobs", args=[project.pk]))
    first, second = lines()
    assert first["message"] == "GET /api/v1/projects/<int:pk>/jobs/" and "words" not in str(first)
    assert (first["request"], first["status"], first["ids"]) == (answer["X-Request-ID"], 200, [project.pk])
    assert first["user"] == second["user"] == admin.pk and first["request"] != second["request"]


def test_a_crash_on_an_invitations_page_does_not_log_its_secret(db, monkeypatch, lines):
    secret = secrets.token_urlsafe(32)
    monkeypatch.setattr("django.db.models.QuerySet._fetch_all", lambda rows: int(secret))
    answer = Client(raise_request_exception=False).get(reverse("invitation", args=[secret]))
    monkeypatch.undo()
    crash = lines()[0]
    assert answer.status_code == 500 and crash["request"] == answer["X-Request-ID"]
    assert "ValueError" in crash["traceback"] and secret[:20] not in str(lines())


def test_passwords_in_addresses_are_hidden_and_names_in_code_are_not():
    text = "redis://:hunter2@redis:6379/0 in close_if_unusable_or_obsolete_and_so_on"
    assert without_secrets(text) == text.replace("hunter2", "[hidden]")


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (OperationalError("private"), 503, "database"),
        (OSError(errno.EIO, "private"), 503, "file store"),
        (OSError(errno.ENOSPC, "private"), 507, "no room"),
        (KeyError("private"), 500, "on our side"),
    ],
)
def test_an_outage_is_told_from_a_crash(api, web, admin, project, monkeypatch, error, status, words):
    break_projects(monkeypatch, error)
    for client, name, kind in ((api(admin), "api:jobs", "json"), (web(admin), "jobs", "html")):
        client.raise_request_exception = False
        answer = client.get(reverse(name, args=[project.pk]))
        assert answer.status_code == status and kind in answer["Content-Type"]
        assert words in answer.text and "private" not in answer.text


@pytest.mark.parametrize(
    ("proxy", "client"), [(None, "127.0.0.1"), (("HTTP_X_FORWARDED_PROTO", "https"), "::1")]
)
def test_only_a_declared_proxy_may_name_the_client(db, settings, proxy, client):
    settings.SECURE_PROXY_SSL_HEADER = proxy
    answer = Client().get(reverse("sign-in"), headers={"X-Forwarded-For": "forged, ::1"})
    assert answer.wsgi_request.META["REMOTE_ADDR"] == client
