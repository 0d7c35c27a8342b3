"""Name the tables that `labelling` and `audits` made after this app."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("experts", "labelling_0001_initial"), ("experts", "audits_0002_judgement_time")]

    operations = [
        migrations.AlterModelTable(name, None)
        for name in ["keyimage", "round", "audit", "sample", "judgement"]
    ]
