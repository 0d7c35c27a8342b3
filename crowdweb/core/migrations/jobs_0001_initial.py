import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [("jobs", "0001_initial")]
    initial = True

    dependencies = [
        ("accounts", "projects_0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40)),
                ("title", models.TextField()),
                ("arguments", models.JSONField(default=dict)),
                (
                    "queue",
                    models.CharField(
                        choices=[("interactive", "Interactive"), ("bulk", "Bulk")], max_length=20
                    ),
                ),
                ("lock", models.CharField(blank=True, max_length=40)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("progress", models.FloatField(default=0)),
                ("step", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("result", models.JSONField(default=dict)),
                ("next_url", models.TextField(blank=True)),
                ("cancelled", models.BooleanField(default=False)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("heartbeat", models.DateTimeField(null=True)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("started", models.DateTimeField(null=True)),
                ("finished", models.DateTimeField(null=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("parts", models.ManyToManyField(related_name="groups", to="core.job")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="accounts.project",
                    ),
                ),
            ],
            options={
                "db_table": "jobs_job",
                "indexes": [models.Index(fields=["status", "lock"], name="jobs_job_status_50e1c0_idx")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("status", "running"), models.Q(("lock", ""), _negated=True)),
                        fields=("lock",),
                        name="one_lock_holder",
                    )
                ],
            },
        ),
    ]
