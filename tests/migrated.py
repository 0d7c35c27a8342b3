# mypy: ignore-errors
"""Migrating takes longer than most tests, so they start from a copy of a database that is migrated."""

import hashlib
import os
import subprocess
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tests.support import ROOT

#: What the test run's own environment must not pass on to a process of Crowdweb's.
_OURS = ("CROWDWEB_", "DJANGO_", "DATABASE_URL", "REDIS_URL", "AWS_", "GUNICORN_", "CELERY_")


def plain_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith(_OURS)}


def migrate(home, **settings):
    environment = plain_environment() | {"CROWDWEB_HOME": str(home), **settings}
    subprocess.run([sys.executable, ROOT / "manage.py", "migrate", "-v0"], env=environment, check=True)


@cache
def sqlite_file():
    """An empty database to copy. It is kept in `build` for as long as the migrations stay the same."""
    recipe = hashlib.sha256(version("django").encode())
    for path in sorted(ROOT.glob("crowdweb/*/migrations/*.py")):
        recipe.update(f"{path.relative_to(ROOT)}".encode() + path.read_bytes())
    kept = ROOT / f"build/migrated/{recipe.hexdigest()[:16]}.sqlite3"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as home:
            migrate(home)
            Path(home, "crowdweb.sqlite3").replace(kept)
    return kept
