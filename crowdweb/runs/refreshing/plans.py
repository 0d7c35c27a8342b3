"""When a collection is planned again: at once after a run, and after a rest for any other change."""

from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from crowdweb.collecting.models import Candidate, Collection, CollectionSynset, Ending, Purpose
from crowdweb.collecting.workers.models import SKIPS, Task
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.models import PENDING, Job, Queue, Status
from crowdweb.runs import scheduler
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import changes, rests
from crowdweb.synsets.models import Synset

KIND = "plan-collection"
_UNCOUNTED = Q(Exists(changes.UNCOUNTED.filter(pk=OuterRef("synset"))))
#: Of a collection's synsets: those whose plan has yet to take in some votes.
LACKS_VOTES = Q(planned=None) | Q(caught_up=False) | _UNCOUNTED
#: Those, and the ones whose plan rests on an earlier revision.
OUTDATED = LACKS_VOTES | ~Q(revision=F("synset__revision"))
#: Only a new run or new settings replace a plan that is younger than this.
_LEAST_AGE = timedelta(seconds=3)
_RETRY_RUN = timedelta(minutes=1)


def due(rested: bool) -> Q:
    """Of a collection's synsets: those to plan now."""
    runs = Run.objects.filter(BY_DEFAULT, synset=OuterRef("synset"))
    urgent = Q(planned=None) | Q(Exists(runs.done().filter(pk__gt=OuterRef("run_number"))))
    skip = Task.objects.filter(part=OuterRef("pk"), state__in=SKIPS, answered__gt=OuterRef("planned"))
    # Votes on their way to a run will bring a plan of their own, which is soon enough while tickets last.
    coming = _UNCOUNTED | Q(Exists(runs.pending()))
    tickets = Candidate.objects.filter(part=OuterRef("pk"), purpose=Purpose.VOTE, room__gt=0)
    changed = (OUTDATED | Q(Exists(skip))) & ~(coming & Q(Exists(tickets)))
    changed &= Q(planned__lt=timezone.now() - _LEAST_AGE)
    return urgent | changed if rested else urgent


def queue(collection: Collection, not_before: datetime | None = None) -> None:
    """Have a job plan the synsets that are due, unless one is waiting to."""
    if not Job.objects.filter(status=Status.QUEUED, lock=_lock(collection)).exists():
        queueing.enqueue(
            KIND,
            collection.project,
            f"Choose what to ask next in {collection}",
            {"collection": collection.pk},
            user=None,
            queue=Queue.INTERACTIVE,
            lock=_lock(collection),
            not_before=not_before,
        )


def after_run(synset: Synset) -> None:
    """In the transaction that stores a run."""
    for collection in Collection.objects.filter(parts__synset=synset).exclude(ending=Ending.WITHDRAWN):
        queue(collection)


def resume(collections: QuerySet[Collection]) -> None:
    """For the sweep, since no run tells of these: experts label, workers skip, a job is cancelled or fails."""
    asked = CollectionSynset.objects.filter(collection__in=collections)
    changes.bring_forward(asked.values_list("synset", flat=True))
    parts = CollectionSynset.objects.filter(collection=OuterRef("pk"))
    pending = Job.objects.filter(status__in=PENDING)
    for collection in collections.filter(Exists(parts.filter(due(rested=True)))):
        start = rests.until(_lock(collection))
        if start <= timezone.now() and not pending.filter(lock=_lock(collection)).exists():
            queue(collection, start)
    idle = collections.exclude(Exists(pending.filter(project=OuterRef("project")).exclude(kind=KIND)))
    waiting = CollectionSynset.objects.filter(collection__in=idle, caught_up=False).exclude(planned=None)
    for part in waiting.filter(synset__snapshot__isnull=False)[:20]:
        runs = part.synset.runs.filter(BY_DEFAULT)
        weighed = runs.done().filter(snapshot__digest=part.synset.current.digest)
        if not (weighed.exists() or runs.filter(created__gt=timezone.now() - _RETRY_RUN).exists()):
            scheduler.start(part.synset, user=None)


def _lock(collection: Collection) -> str:
    return f"plan:{collection.pk}"
