from django.db import migrations, models

_CAUSES = list(enumerate(["None", "Live Votes", "Import", "Labels", "Edit", "Exclusion"]))
_FIELDS: list[tuple[str, models.Field]] = [
    (
        "synset",
        models.OneToOneField(
            "synsets.synset", models.CASCADE, primary_key=True, related_name="backlog", serialize=False
        ),
    ),
    ("changes", models.PositiveBigIntegerField(default=0)),
    ("counted", models.PositiveBigIntegerField(default=0)),
    ("generation", models.PositiveBigIntegerField(default=0)),
    ("left_out", models.JSONField(default=dict)),
    ("seconds", models.FloatField(default=0)),
    ("cause", models.PositiveSmallIntegerField(choices=_CAUSES, default=0)),
    ("redraw", models.BooleanField(default=False)),
    ("job", models.ForeignKey("core.job", models.SET_NULL, null=True, related_name="+")),
    ("interim", models.JSONField(default=list)),
]


class Migration(migrations.Migration):
    dependencies = [("runs", "0003_cells_to_pairs"), ("votes", "0004_hand_over_tally")]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[migrations.CreateModel("Backlog", _FIELDS)]),
        migrations.AddField("run", "expert_digest", models.CharField(blank=True, max_length=64)),
    ]
