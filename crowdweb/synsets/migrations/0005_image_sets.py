"""Room for image sets. `imports.0008` fills it, and `0006` then drops what they replace."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "projects_0001_initial"), ("synsets", "0004_picture_original")]

    operations = [
        migrations.CreateModel(
            "ImageSet",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("project", models.ForeignKey("accounts.project", models.CASCADE, related_name="image_sets")),
            ],
        ),
        migrations.RemoveConstraint("image", "one_image_per_key"),
        *(
            migrations.AddField(
                name,
                "image_set",
                models.ForeignKey("synsets.imageset", models.CASCADE, null=True, related_name=f"{name}s"),
            )
            for name in ("image", "synset")
        ),
        migrations.AddField("synsetimage", "as_picture", models.BooleanField(default=False)),
    ]
