"""Prepare the rows for the constraints on keys. PostgreSQL cannot add those in the same transaction."""

import hashlib
from typing import Any

from django.db import migrations, models


def _digest_choices(apps: Any, schema_editor: Any) -> None:
    model = apps.get_model("synsets", "Choice")
    choices = list(model.objects.only("answer"))
    for choice in choices:
        digest = hashlib.blake2b(choice.answer.encode(), digest_size=8).digest()
        choice.digest = int.from_bytes(digest, "little", signed=True)
    model.objects.bulk_update(choices, ["digest"], batch_size=200)


def _number_collisions(apps: Any, schema_editor: Any) -> None:
    for name, owner in (
        ("Choice", "synset"),
        ("Image", "project"),
        ("Synset", "project"),
        ("Worker", "project"),
    ):
        rows = apps.get_model("synsets", name).objects
        shared = rows.values(owner, "digest").annotate(count=models.Count("pk")).filter(count__gt=1)
        for group in shared.values(owner, "digest"):
            for number, pk in enumerate(rows.filter(**group).order_by("pk").values_list("pk", flat=True)):
                if number:
                    rows.filter(pk=pk).update(collision=number)


class Migration(migrations.Migration):
    dependencies = [("synsets", "0001_initial")]

    operations = [
        *(
            migrations.AddField(name, "collision", models.PositiveSmallIntegerField(db_default=0))
            for name in ("choice", "image", "synset", "worker")
        ),
        migrations.AddField("choice", "digest", models.BigIntegerField(default=0), preserve_default=False),
        migrations.RunPython(_digest_choices, migrations.RunPython.noop),
        migrations.RunPython(_number_collisions, migrations.RunPython.noop),
    ]
