from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.DeleteModel(
            name="Attempt",
        ),
        migrations.AddField(
            model_name="user",
            name="link_number",
            field=models.PositiveIntegerField(default=0, db_default=0),
        ),
        migrations.DeleteModel(
            name="Reset",
        ),
    ]
