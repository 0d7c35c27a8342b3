from typing import Any

from django.db import migrations
from django.db.models import CharField, F, OuterRef, Subquery, Value
from django.db.models.functions import Cast, Coalesce, Concat


def fill(apps: Any, schema_editor: Any) -> None:
    tasks, participants = (apps.get_model("collecting", name).objects for name in ("Task", "Participant"))
    vote = apps.get_model("votes", "Vote").objects.filter(pk=OuterRef("vote_number"))
    tasks.exclude(vote_number=None).update(choice=Subquery(vote.values("choice")))
    tasks.filter(choice=None, suspicion__lt=0).update(choice=F("expected"))
    worker = apps.get_model("synsets", "Worker").objects.filter(pk=OuterRef("worker"))
    participants.filter(erased=False).update(name=Subquery(worker.values("key")))
    participants.update(clocked=Coalesce("last_answer", "joined"))
    served = participants.filter(pk__in=tasks.values("participant"))
    served.update(receipt=Concat(Value("R-"), Cast("pk", CharField())))


class Migration(migrations.Migration):
    dependencies = [("collecting", "0004_tickets"), ("votes", "0005_live_votes")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
