"""Everything here starts real processes, and is marked `system`: leave it out with `-m "not system"`."""

import pytest

from tests.services import S3, Postgres, Redis
from tests.system.installation import Installation


@pytest.fixture
def site(tmp_path):
    """An installation on SQLite, with nothing started yet."""
    with Installation(tmp_path / "site") as installation:
        yield installation


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as service:
        yield service


@pytest.fixture(scope="module")
def redis():
    with Redis() as service:
        yield service


@pytest.fixture(scope="session")
def s3():
    with S3() as service:
        yield service
