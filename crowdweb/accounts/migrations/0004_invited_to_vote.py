from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_gather_tables"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="invited_to_vote",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
