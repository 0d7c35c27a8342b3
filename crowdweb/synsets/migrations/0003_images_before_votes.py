import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "projects_0001_initial"),
        ("synsets", "0002_key_digests"),
    ]

    operations = [
        migrations.CreateModel(
            name="SynsetImage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("added", models.BooleanField(default=False)),
                ("location", models.TextField(blank=True)),
                ("group", models.BigIntegerField()),
                ("aliases", models.JSONField(default=list)),
            ],
        ),
        migrations.RemoveIndex(
            model_name="image",
            name="image_by_key",
        ),
        migrations.RemoveIndex(
            model_name="synset",
            name="synset_by_key",
        ),
        migrations.RemoveIndex(
            model_name="worker",
            name="worker_by_key",
        ),
        migrations.AddField(
            model_name="choice",
            name="definition",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="picture",
            name="synset",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="pictures",
                to="synsets.synset",
            ),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="unvoted_count",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="synset",
            name="declared",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddConstraint(
            model_name="choice",
            constraint=models.UniqueConstraint(
                fields=("synset", "digest", "collision"), name="one_choice_per_answer"
            ),
        ),
        migrations.AddConstraint(
            model_name="image",
            constraint=models.UniqueConstraint(
                fields=("project", "digest", "collision"), name="one_image_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="synset",
            constraint=models.UniqueConstraint(
                fields=("project", "digest", "collision"), name="one_synset_per_key"
            ),
        ),
        migrations.AddConstraint(
            model_name="worker",
            constraint=models.UniqueConstraint(
                fields=("project", "digest", "collision"), name="one_worker_per_key"
            ),
        ),
        migrations.AddField(
            model_name="synsetimage",
            name="image",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="synsets.image"
            ),
        ),
        migrations.AddField(
            model_name="synsetimage",
            name="picture",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="synsets.picture",
            ),
        ),
        migrations.AddField(
            model_name="synsetimage",
            name="synset",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="own_images",
                to="synsets.synset",
            ),
        ),
        migrations.AddIndex(
            model_name="synsetimage",
            index=models.Index(fields=["synset", "group"], name="synset_images_by_group"),
        ),
        migrations.AddConstraint(
            model_name="synsetimage",
            constraint=models.UniqueConstraint(fields=("synset", "image"), name="one_synset_image"),
        ),
    ]
