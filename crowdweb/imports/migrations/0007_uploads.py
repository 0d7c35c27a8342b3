from django.db import migrations, models

_KINDS = [
    ("votes", "Votes, pictures or both"),
    ("pictures", "Pictures only"),
    ("labels", "Expert labels, which methods learn from"),
    ("truth", "True labels, only to score the runs"),
    ("definitions", "Synsets' names and definitions"),
    ("features", "Features of the images, as an .npz"),
]


def _id() -> tuple[str, models.Field]:
    return "id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("imports", "0006_content_index"), ("synsets", "0005_image_sets")]

    operations = [
        migrations.AlterField(
            "import", "kind", models.CharField(choices=_KINDS, default="votes", max_length=20)
        ),
        migrations.CreateModel(
            "Upload",
            [
                _id(),
                ("source", models.ForeignKey("imports.import", models.CASCADE, related_name="uploads")),
                ("kind", models.CharField(choices=_KINDS, default="votes", max_length=20)),
                ("name", models.TextField()),
                ("file", models.FileField(blank=True, max_length=200, upload_to="")),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                ("signature", models.CharField(blank=True, max_length=64)),
                ("mapping", models.JSONField(default=dict)),
                ("found", models.JSONField(default=dict)),
            ],
            options={"ordering": ["pk"]},
        ),
        migrations.CreateModel(
            "HeldPicture",
            [
                _id(),
                ("upload", models.ForeignKey("imports.upload", models.CASCADE, related_name="held")),
                ("picture", models.ForeignKey("synsets.picture", models.CASCADE, related_name="held")),
                (
                    "image_set",
                    models.ForeignKey("synsets.imageset", models.CASCADE, null=True, related_name="held"),
                ),
            ],
        ),
    ]
