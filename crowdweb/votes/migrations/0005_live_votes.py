from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("synsets", "0012_pictures_for_workers"),
        ("votes", "0004_hand_over_tally"),
    ]

    operations = [
        migrations.AddField(
            model_name="vote",
            name="instructions",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="vote",
            name="uncounted",
            field=models.BooleanField(null=True),
        ),
        migrations.AddIndex(
            model_name="vote",
            index=models.Index(
                condition=models.Q(("uncounted", True)), fields=["synset"], name="votes_to_count"
            ),
        ),
    ]
