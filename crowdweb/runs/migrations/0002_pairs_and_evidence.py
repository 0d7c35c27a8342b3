from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0001_initial")]

    operations = [
        migrations.RenameField("run", "cells", "pairs"),
        migrations.AddField("run", "evidence", models.JSONField(default=dict)),
        migrations.AddField("run", "unvoted_counts", models.JSONField(default=list)),
        migrations.AddField("run", "overturned_count", models.PositiveIntegerField(null=True)),
        migrations.AddField("run", "tie_count", models.PositiveIntegerField(null=True)),
        migrations.AddField("run", "interim", models.BooleanField(default=False)),
        migrations.AddField("run", "error", models.TextField(blank=True)),
        migrations.AlterField(
            "run", "job", models.ForeignKey("core.job", models.RESTRICT, related_name="runs")
        ),
    ]
