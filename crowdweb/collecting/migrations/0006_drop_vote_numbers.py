from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("collecting", "0005_fill_sessions")]

    operations = [migrations.RemoveField("task", name) for name in ("answered_by", "vote_number")]
