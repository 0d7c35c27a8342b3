from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("experts", "0004_fill_audits")]

    operations = [
        migrations.DeleteModel("Judgement"),
        migrations.DeleteModel("Sample"),
        migrations.RemoveField("audit", "seed"),
        migrations.AlterField(
            "audit", "project", models.ForeignKey("accounts.project", models.CASCADE, related_name="+")
        ),
        migrations.AlterField(
            "audit", "arrays", models.OneToOneField("synsets.arrays", models.RESTRICT, related_name="+")
        ),
    ]
