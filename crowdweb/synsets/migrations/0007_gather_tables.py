"""Name the tables that `features` made after this app."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("synsets", "0006_keys_within_sets"), ("synsets", "features_0002_image_sets")]

    operations = [
        migrations.AlterModelTable(name, None) for name in ["coverage", "vectorset", "row", "embedding"]
    ]
