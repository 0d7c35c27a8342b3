"""Name the tables that `projects` made after this app."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_signed_links"), ("accounts", "projects_0002_annotator_role")]

    operations = [migrations.AlterModelTable(name, None) for name in ["project", "invitation", "member"]]
