"""Name the tables that `likeness` made after this app."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("review", "likeness_0001_initial")]

    operations = [migrations.AlterModelTable(name, None) for name in ["likeness"]]
