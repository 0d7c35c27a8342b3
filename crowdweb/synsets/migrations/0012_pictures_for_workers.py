from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("synsets", "0011_metadata"),
    ]

    operations = [
        migrations.AddField(
            model_name="picture",
            name="for_workers",
            field=models.FileField(max_length=200, null=True, upload_to=""),
        ),
    ]
