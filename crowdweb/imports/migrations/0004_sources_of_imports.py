"""Each import gets a source with its own id, so no vote has to be rewritten."""

import struct
from typing import Any

from django.core.management.color import no_style
from django.db import migrations
from django.db.models import F

STATES = {"done": "live", "undone": "withdrawn"}


def make_sources(apps: Any, schema_editor: Any) -> None:
    Import, Source = apps.get_model("imports", "Import"), apps.get_model("votes", "Source")
    rows = Import.objects.values_list("pk", "project", "state", "confirmed")
    Source.objects.bulk_create(
        (
            Source(pk=pk, project_id=project, state=STATES.get(state, "pending"), confirmed_id=confirmed)
            for pk, project, state, confirmed in rows
        ),
        batch_size=500,
    )
    for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), [Source]):
        schema_editor.execute(statement)
    Import.objects.update(source=F("pk"))
    Import.objects.filter(marks__isnull=False).update(needs_cleanup=True)
    for unfinished in Import.objects.filter(marks__isnull=False).exclude(state="undone"):
        _note_what_it_made(apps, unfinished)


def _note_what_it_made(apps: Any, unfinished: Any) -> None:
    """Release 1.0.0 noted each table's highest id, and let one job at a time write to a project.

    So until anything else writes, the later rows are this import's, unless something refers to them. The
    clean-up checks that.
    """
    for name, last in unfinished.marks.items():
        project = "synset__project" if name in ("Choice", "Snapshot") else "project"
        later = apps.get_model("synsets", name).objects.filter(
            pk__gt=last, **{project: unfinished.project_id}
        )
        if ids := list(later.values_list("pk", flat=True)):
            apps.get_model("votes", "Made").objects.create(
                source_id=unfinished.pk, table=name.lower(), ids=struct.pack(f"<{len(ids)}q", *ids)
            )


class Migration(migrations.Migration):
    dependencies = [("imports", "0003_source")]

    operations = [migrations.RunPython(make_sources)]
