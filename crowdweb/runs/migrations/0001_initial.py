import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "jobs_0001_initial"),
        ("synsets", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("method", models.CharField(max_length=40)),
                ("parameters", models.JSONField()),
                ("chosen", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("revision", models.PositiveIntegerField(null=True)),
                ("library_version", models.CharField(blank=True, max_length=40)),
                ("expert_count", models.PositiveIntegerField(default=0)),
                ("cells", models.JSONField(default=list)),
                ("disagreement_count", models.PositiveIntegerField(default=0)),
                ("doubt", models.FloatField(default=0)),
                ("iterations", models.PositiveIntegerField(default=0)),
                ("converged", models.BooleanField(default=False)),
                ("notes", models.JSONField(default=list)),
                ("findings", models.JSONField(default=dict)),
                (
                    "arrays",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="synsets.arrays",
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="run", to="core.job"
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="runs",
                        to="synsets.snapshot",
                    ),
                ),
                (
                    "synset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="synsets.synset"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("chosen", True)), fields=("synset",), name="one_chosen_run"
                    )
                ],
            },
        ),
    ]
