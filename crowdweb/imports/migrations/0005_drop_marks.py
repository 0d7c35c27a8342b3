from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("imports", "0004_sources_of_imports")]

    operations = [migrations.RemoveField("import", "confirmed"), migrations.RemoveField("import", "marks")]
