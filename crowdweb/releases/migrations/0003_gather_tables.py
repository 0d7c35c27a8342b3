"""Name the tables that `datasets` made after this app."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("releases", "0002_audits"), ("releases", "datasets_0002_stricter_rules")]

    operations = [migrations.AlterModelTable(name, None) for name in ["dataset", "splithistory"]]
