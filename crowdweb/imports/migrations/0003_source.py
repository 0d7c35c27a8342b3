import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("imports", "0002_hand_over_votes"), ("votes", "0001_initial")]

    operations = [
        migrations.AddField("import", "needs_cleanup", models.BooleanField(default=False)),
        migrations.AddField(
            "import",
            "source",
            models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="votes.source"
            ),
        ),
    ]
