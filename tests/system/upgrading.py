"""Steps of `test_upgrade.py` that run as a process of the installation: `python -m tests.system.upgrading STEP …`."""

import os
import signal
import sys
from unittest import mock

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "crowdweb.settings"
django.setup()
# ruff: noqa: E402
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Max

from crowdweb.server.backup import restoring, tables
from crowdweb.synsets.models import key_digest


def leave_unfinished(backup):
    """The database as release 1.0.0 had it, with an import that died half way and jobs that are still queued."""
    with open(backup, "rb") as file, mock.patch.object(restoring, "call_command"):  # noqa: PTH123
        restoring.restore(file)
    loader = MigrationLoader(connection)
    old = tables.as_of(loader, loader.applied_migrations)
    rows = {model.__name__: model._base_manager for model in old.values()}
    cat = rows["Synset"].order_by("pk").first()
    project = {"project_id": cat.project_id}

    def job(kind, status, arguments, queue="bulk"):
        lock = "" if kind == "run" else f"project:{cat.project_id}"
        return rows["Job"].create(
            **project, kind=kind, status=status, arguments=arguments, queue=queue, lock=lock
        )

    # Release 1.0.0 had no constraint against a key that is stored twice.
    for name, of in (("Image", project), ("Choice", {"synset": cat})):
        twin = rows[name].filter(**of).order_by("pk").first()
        twin.pk = None
        twin.save()

    marked = ("Synset", "Choice", "Image", "Worker", "Snapshot")
    marks = {name: rows[name].aggregate(last=Max("pk"))["last"] for name in marked}
    died = rows["Import"].create(
        **project, name="died.csv", state="pending", marks=marks, job=job("import", "failed", {})
    )
    synset, image, worker = (
        rows[name].create(**project, key="stray", digest=key_digest("stray"))
        for name in ("Synset", "Image", "Worker")
    )
    choice = rows["Choice"].create(synset=synset, answer="yes", name="yes")
    died.synsets.add(synset)
    rows["Vote"].create(
        source=died, synset=synset, image=image, worker=worker, choice=choice, slot=0, status=0
    )

    voter = (
        rows["Vote"]
        .filter(synset=cat)
        .exclude(worker__in=rows["Exclusion"].values("worker"))
        .first()
        .worker_id
    )
    job(
        "exclusion",
        "queued",
        {"synset": cat.pk, "worker": voter, "exclude": True, "reason": "late"},
        "interactive",
    )
    rows["Run"].create(
        synset=cat, job=job("run", "queued", {"choose": False}), method="majority", parameters={}
    )


def migrate(killed_at):
    """Be killed just before the migration of this app and name is recorded."""
    # One that has moved counts as applied by its former name, and gets its new one afterwards.
    moved = MigrationLoader(None).replacements

    def watch(execute, sql, parameters, many, context):
        if sql.startswith('INSERT INTO "django_migrations"') and tuple(parameters[:2]) not in moved:
            assert connection.in_atomic_block, (
                f"A kill now would leave {parameters[:2]} applied but not recorded."
            )
            if ".".join(parameters[:2]) == killed_at:
                os.kill(os.getpid(), signal.SIGKILL)
        return execute(sql, parameters, many, context)

    with connection.execute_wrapper(watch):
        call_command("migrate", verbosity=0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
