from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("releases", "0006_originals"),
    ]

    operations = [
        migrations.AddField(
            model_name="dataset",
            name="has_tags",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="part",
            name="question",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
    ]
