"""Name the tables that `web` and `jobs` made after this app."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("core", "web_0001_initial"), ("core", "jobs_0002_waiting")]

    operations = [
        *(migrations.AlterModelTable(name, None) for name in ["submission", "job"]),
        migrations.RenameIndex("job", "core_job_status_7b8ad7_idx", "jobs_job_status_50e1c0_idx"),
        migrations.RenameIndex("job", "core_job_project_a360a5_idx", "jobs_job_project_ceece5_idx"),
    ]
