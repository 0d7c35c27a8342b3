from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("collecting", "0002_plain_names"), ("runs", "0005_one_revision")]

    operations = [migrations.RemoveField("collectionsynset", name) for name in ("label_revision", "rested")]
