from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("synsets", "0005_image_sets"), ("imports", "0008_fill_image_sets")]

    operations = [
        *(
            migrations.AlterField(
                name,
                "image_set",
                models.ForeignKey("synsets.imageset", models.CASCADE, related_name=f"{name}s"),
            )
            for name in ("image", "synset")
        ),
        migrations.RemoveField("image", "project"),
        migrations.AddConstraint(
            "image",
            models.UniqueConstraint(fields=("digest", "image_set", "collision"), name="one_image_in_set"),
        ),
        migrations.RemoveField("picture", "synset"),
        *(migrations.RemoveField("synsetimage", name) for name in ("added", "picture", "location")),
        migrations.RenameModel("SynsetImage", "AddedImage"),
        migrations.AlterField(
            "addedimage",
            "synset",
            models.ForeignKey("synsets.synset", models.CASCADE, related_name="added_images", db_index=False),
        ),
    ]
