import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [("labelling", "0001_initial")]
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        ("synsets", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="KeyImage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("round", models.PositiveSmallIntegerField(default=1)),
                (
                    "image",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="synsets.image"
                    ),
                ),
                (
                    "replaces",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="replacement",
                        to="experts.keyimage",
                    ),
                ),
                (
                    "synset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="key_images",
                        to="synsets.synset",
                    ),
                ),
            ],
            options={
                "db_table": "labelling_keyimage",
                "constraints": [models.UniqueConstraint(fields=("synset", "image"), name="one_key_image")],
            },
        ),
        migrations.CreateModel(
            name="Round",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveSmallIntegerField()),
                (
                    "baseline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="rounds", to="runs.run"
                    ),
                ),
                (
                    "synset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rounds",
                        to="synsets.synset",
                    ),
                ),
            ],
            options={
                "db_table": "labelling_round",
                "constraints": [models.UniqueConstraint(fields=("synset", "number"), name="one_round")],
            },
        ),
    ]
