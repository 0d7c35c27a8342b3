from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("synsets", "features_0001_initial"), ("synsets", "0005_image_sets")]

    operations = [
        migrations.AddField(
            "vectorset", "image_sets", models.ManyToManyField("synsets.imageset", related_name="vector_sets")
        ),
        migrations.AddField("vectorset", "model", models.TextField(blank=True, default="")),
    ]
