from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("releases", "0003_gather_tables"), ("experts", "0004_fill_audits")]

    operations = [migrations.DeleteModel(name) for name in ("ReleaseJudgement", "Drawn", "ReleaseAudit")]
