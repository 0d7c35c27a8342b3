from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("imports", "0008_fill_image_sets")]

    operations = [
        migrations.RemoveIndex("import", "imports_by_content"),
        *(
            migrations.RemoveField("import", name)
            for name in ("upload", "sha256", "signature", "mapping", "pictures")
        ),
    ]
