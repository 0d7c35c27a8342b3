from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("collecting", "0001_initial"), ("votes", "0003_plain_names")]

    # On SQLite, `RenameModel` by itself would copy every table that refers to the model.
    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.AlterModelTable(old, f"collecting_{new.lower()}")],
            state_operations=[migrations.RenameModel(old, new)],
        )
        for old, new in [("Part", "CollectionSynset"), ("Reading", "ErrorReading")]
    ]
