"""A fixed cast, one project, and clients for each."""

import itertools
import shutil

import numpy as np
import pytest
from django.db import connection
from django.test import Client
from rest_framework.test import APIClient

from crowdweb.accounts import tokens
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Member, Project, Role
from crowdweb.core import rates
from tests import factories, migrated

pytest_plugins = ["tests.scheduling"]
PASSWORD = "a long test password"


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_modify_db_settings):
    """On SQLite, Django finds a migrated test database in place. It goes with the tests' home."""
    if connection.vendor != "sqlite":
        return False
    shutil.copyfile(migrated.sqlite_file(), connection.settings_dict["TEST"]["NAME"])
    return True


@pytest.fixture(autouse=True)
def fresh_rate_limits():
    rates.counters.cache_clear()


@pytest.fixture(autouse=True)
def same_samples(monkeypatch):
    """An audit draws a new sample each time. A test gets the same ones whenever it runs."""
    plain, seeds = np.random.default_rng, itertools.count()
    monkeypatch.setattr(
        np.random, "default_rng", lambda seed=None: plain(next(seeds) if seed is None else seed)
    )


@pytest.fixture
def project(db):
    return Project.objects.create(name="Animals")


def _member(project, role):
    user = User.objects.create_user(role.label, password=PASSWORD)
    Member.objects.create(project=project, user=user, role=role)
    return user


@pytest.fixture
def admin(project):
    return _member(project, Role.ADMIN)


@pytest.fixture
def expert(project):
    return _member(project, Role.EXPERT)


@pytest.fixture
def viewer(project):
    return _member(project, Role.VIEWER)


@pytest.fixture
def outsider(db):
    """The admin of another project."""
    user = User.objects.create_user("outsider", password=PASSWORD)
    Member.objects.create(project=Project.objects.create(name="Other"), user=user, role=Role.ADMIN)
    return user


@pytest.fixture
def superuser(db):
    return User.objects.create_superuser("superuser", password=PASSWORD)


@pytest.fixture
def api(db):
    """`api(user)` is a REST client with that user's token."""

    def client_of(user):
        return APIClient(headers={"Authorization": f"Bearer {tokens.create(user, 'test')}"})

    return client_of


@pytest.fixture
def web(db):
    """`web(user)` is a client that is signed in as that user."""

    def client_of(user):
        client = Client()
        client.force_login(user)
        return client

    return client_of


@pytest.fixture
def crowd():
    """The simulated crowd behind `synset`, with its truth."""
    return factories.confused_crowd()


@pytest.fixture
def synset(project, crowd):
    """Imported, with its key images drawn and the default method run."""
    return factories.import_crowd(project, crowd)
