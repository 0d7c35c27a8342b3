from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("releases", "0007_tags")]

    operations = [migrations.RenameModel("Kept", "ReleasedPicture")]
