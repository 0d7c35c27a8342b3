"""Revisions keep their numbers, so each run is as fresh or as stale as it was."""

import hashlib
from typing import Any

from django.db import migrations
from django.db.models import F


def note_what_fresh_runs_saw(apps: Any, schema_editor: Any) -> None:
    fresh = apps.get_model("runs", "Run").objects.filter(revision=F("synset__revision"))
    verdicts = apps.get_model("experts", "Verdict").objects.filter(trains=True).order_by("image_id")
    for synset in set(fresh.values_list("synset", flat=True)):
        digest = hashlib.sha256()
        for image, choice in verdicts.filter(synset=synset).values_list("image", "choice"):
            digest.update(f"{image}:{choice},".encode())
        fresh.filter(synset=synset).update(expert_digest=digest.hexdigest())


def keep_plans_outdated(apps: Any, schema_editor: Any) -> None:
    parts = apps.get_model("collecting", "CollectionSynset").objects
    parts.exclude(label_revision=F("synset__label_revision")).update(revision=0)


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0004_backlog"),
        ("experts", "0002_expert_labels"),
        ("collecting", "0002_plain_names"),
    ]

    operations = [migrations.RunPython(note_what_fresh_runs_saw), migrations.RunPython(keep_plans_outdated)]
