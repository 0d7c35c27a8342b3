from django.db import migrations


class Migration(migrations.Migration):
    # The other apps' migrations that know the old names come first.
    dependencies = [
        ("votes", "0002_spacing"),
        ("imports", "0009_drop_single_file"),
        ("collecting", "0001_initial"),
    ]

    # On SQLite, `RenameModel` by itself would copy every table that refers to the model.
    operations = [
        migrations.SeparateDatabaseAndState(
            database_operations=[migrations.AlterModelTable(old, f"votes_{new.lower()}")],
            state_operations=[migrations.RenameModel(old, new)],
        )
        for old, new in [("Source", "VoteSource"), ("Made", "CreatedRows")]
    ]
