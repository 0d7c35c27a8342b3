"""Make room for both kinds of audit in one table, their samples beside key images, and their marks beside labels."""

from django.db import migrations, models

from crowdweb.experts.models import keep_corrections


def _optional(to: str, on_delete: object = models.CASCADE, name: str = "+", **more: bool) -> models.Field:
    return models.ForeignKey(to, on_delete, null=True, related_name=name, **more)  # type: ignore[arg-type]


def _value() -> models.Field:
    return models.CharField(blank=True, max_length=20)


class Migration(migrations.Migration):
    dependencies = [("experts", "0002_expert_labels"), ("releases", "0003_gather_tables")]

    operations = [
        migrations.AddField("audit", "project", _optional("accounts.project")),
        migrations.AddField("audit", "release", _optional("releases.release", name="audits")),
        migrations.AddField(
            "audit",
            "arrays",
            models.OneToOneField("synsets.arrays", models.RESTRICT, null=True, related_name="+"),
        ),
        migrations.AddField("audit", "strata", models.JSONField(default=list), preserve_default=False),
        migrations.AddField("audit", "doubt", models.FloatField(default=0), preserve_default=False),
        migrations.AddField("audit", "former_id", models.PositiveBigIntegerField(null=True, unique=True)),
        migrations.AlterField("audit", "synset", _optional("synsets.synset", name="audits")),
        migrations.AlterField("audit", "run", _optional("runs.run", models.RESTRICT, "audits")),
        migrations.AlterField("audit", "choice", models.PositiveSmallIntegerField(null=True)),
        migrations.RenameModel("KeyImage", "SampledImage"),
        migrations.AlterField("sampledimage", "image", _optional("synsets.image")),
        migrations.AlterField(
            "sampledimage", "synset", _optional("synsets.synset", name="key_images", db_index=False)
        ),
        migrations.AddField("sampledimage", "audit", _optional("experts.audit", name="sample")),
        migrations.AddField("sampledimage", "part", _optional("releases.part")),
        migrations.AddField("sampledimage", "picture", _optional("synsets.picture", models.SET_NULL)),
        migrations.AddField("sampledimage", "stratum", models.PositiveSmallIntegerField(default=0)),
        migrations.AddField("sampledimage", "row", models.PositiveIntegerField(default=0)),
        migrations.AddField("sampledimage", "spare", models.BooleanField(default=False)),
        *(
            migrations.AddField("sampledimage", name, _value())
            for name in ("label", "majority", "positive", "finding")
        ),
        *(
            migrations.AddField("sampledimage", name, models.TextField(blank=True))
            for name in ("key", "location")
        ),
        migrations.AlterField("expertlabel", "image", _optional("synsets.image", name="expert_labels")),
        migrations.AlterField(
            "expertlabel", "synset", _optional("synsets.synset", name="expert_labels", db_index=False)
        ),
        migrations.AddField(
            "expertlabel", "drawn", _optional("experts.sampledimage", keep_corrections, "marks")
        ),
        migrations.AddField("expertlabel", "answer", _value()),
    ]
