import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import crowdweb.collecting.models


class Migration(migrations.Migration):
    dependencies = [
        ("collecting", "0003_one_revision"),
        ("synsets", "0012_pictures_for_workers"),
    ]

    operations = [
        migrations.CreateModel(
            name="Briefing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("content", models.JSONField()),
                ("digest", models.CharField(max_length=16)),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="participant",
            name="one_participant",
        ),
        migrations.AddField(
            model_name="candidate",
            name="guarded",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="collection",
            name="stamp",
            field=models.CharField(default=crowdweb.collecting.models.new_stamp, max_length=16),
        ),
        migrations.AddField(
            model_name="collection",
            name="votes_per_image",
            field=models.PositiveIntegerField(
                blank=True,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(10000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="participant",
            name="browser",
            field=models.CharField(blank=True, db_index=True, max_length=64),
        ),
        migrations.AddField(
            model_name="participant",
            name="clocked",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="participant",
            name="name",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="participant",
            name="receipt",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="participant",
            name="superseded",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="participant",
            name="trusted",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="task",
            name="briefing",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="task",
            name="choice",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="synsets.choice",
            ),
        ),
        migrations.AddField(
            model_name="workertoken",
            name="needs_sign_in",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="participant",
            name="stopped",
            field=models.CharField(
                blank=True,
                choices=[("guessing", "Guessing"), ("echo", "Echo"), ("blocked", "Blocked")],
                max_length=10,
            ),
        ),
        migrations.AddConstraint(
            model_name="participant",
            constraint=models.UniqueConstraint(
                condition=models.Q(("superseded", False)), fields=("collection", "worker"), name="one_session"
            ),
        ),
        migrations.AddField(
            model_name="briefing",
            name="synset",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="briefings",
                to="synsets.synset",
            ),
        ),
        migrations.AddConstraint(
            model_name="briefing",
            constraint=models.UniqueConstraint(fields=("synset", "digest"), name="one_briefing"),
        ),
    ]
