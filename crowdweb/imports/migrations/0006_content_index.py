from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("imports", "0005_drop_marks"),
        ("core", "jobs_0002_waiting"),
        ("accounts", "projects_0002_annotator_role"),
        ("synsets", "0003_images_before_votes"),
        ("votes", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddIndex(
            model_name="import",
            index=models.Index(fields=["project", "sha256"], name="imports_by_content"),
        ),
    ]
