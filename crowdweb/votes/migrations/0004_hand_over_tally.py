"""The table goes to `runs`, without its timers: rests now follow from the jobs' own times."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("votes", "0003_plain_names")]

    operations = [
        migrations.RemoveField("tally", "rested"),
        migrations.RemoveField("tally", "run_rested"),
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.AlterModelTable("tally", "runs_backlog")],
            state_operations=[migrations.DeleteModel("tally")],
        ),
    ]
