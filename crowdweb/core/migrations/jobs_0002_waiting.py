from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    replaces = [("jobs", "0002_waiting")]
    dependencies = [
        ("core", "jobs_0001_initial"),
        ("accounts", "projects_0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="not_before",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="job",
            name="waiting",
            field=models.BooleanField(default=False),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["project", "started"], name="jobs_job_project_ceece5_idx"),
        ),
    ]
