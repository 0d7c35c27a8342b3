"""Take over expert labels and verdicts from `synsets`."""

from typing import Any

from django.db import migrations
from django.db.migrations.operations.base import Operation


class TakeOver(Operation):
    def __init__(self, name: str) -> None:
        self.name = name

    def state_forwards(self, app_label: str, state: Any) -> None:
        model = state.models["synsets", self.name].clone()
        state.remove_model("synsets", self.name)
        model.app_label = app_label
        state.add_model(model)

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        model = to_state.apps.get_model(app_label, self.name)
        schema_editor.alter_db_table(model, f"synsets_{self.name}", model._meta.db_table)

    def database_backwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        model = from_state.apps.get_model(app_label, self.name)
        schema_editor.alter_db_table(model, model._meta.db_table, f"synsets_{self.name}")


class Migration(migrations.Migration):
    dependencies = [
        ("experts", "0001_gather_tables"),
        ("imports", "0009_drop_single_file"),
        ("synsets", "0007_gather_tables"),
    ]

    operations = [TakeOver("expertlabel"), TakeOver("verdict")]
