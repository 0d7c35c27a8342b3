from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("collecting", "0006_drop_vote_numbers"),
        ("synsets", "0013_tags"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="candidate",
            index=models.Index(
                condition=models.Q(("room__gt", 0), ("voted", True)),
                fields=["part", "purpose", "place"],
                name="candidates_to_meet_on",
            ),
        ),
    ]
