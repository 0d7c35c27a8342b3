from typing import Any

from django.db import migrations


def keep_the_cells_that_occur(apps: Any, schema_editor: Any) -> None:
    runs = apps.get_model("runs", "Run").objects
    for pk in list(runs.values_list("pk", flat=True)):
        cells = runs.values_list("pairs", flat=True).get(pk=pk)
        pairs = [[i, j, size] for i, row in enumerate(cells) for j, size in enumerate(row) if size]
        runs.filter(pk=pk).update(pairs=pairs)


class Migration(migrations.Migration):
    dependencies = [("runs", "0002_pairs_and_evidence")]

    operations = [migrations.RunPython(keep_the_cells_that_occur)]
