from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("synsets", "0003_images_before_votes")]

    operations = [
        migrations.AddField(
            model_name="picture",
            name="original",
            field=models.FileField(blank=True, max_length=200, upload_to=""),
        ),
    ]
