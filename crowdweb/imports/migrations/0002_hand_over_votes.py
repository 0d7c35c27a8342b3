"""The tables of votes and exclusions pass to the `votes` app. Renaming copies no row."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("imports", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Vote", "votes_vote"),
        migrations.AlterModelTable("Exclusion", "votes_exclusion"),
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.DeleteModel("Vote"), migrations.DeleteModel("Exclusion")]
        ),
    ]
