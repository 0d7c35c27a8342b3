from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("synsets", "0008_model_workers"), ("runs", "0005_one_revision")]

    operations = [migrations.RemoveField("synset", "label_revision")]
