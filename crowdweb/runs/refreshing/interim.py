"""Pruning what only live votes called for as soon as it is superseded, so that a steady feed fills no disk."""

from datetime import timedelta

from django.utils import timezone

from crowdweb.runs.models import BY_DEFAULT
from crowdweb.runs.refreshing import changes
from crowdweb.synsets.models import Arrays, Block, Synset
from crowdweb.votes.leftovers import unreferenced

#: How long a run or snapshot outlives its successor's arrival, for the pages and downloads that are reading it.
GRACE = timedelta(seconds=30)


def prune(synset: Synset, new_snapshot: int | None) -> None:
    """Inside a transaction, after a count of live votes, which may have stored a new snapshot."""
    cutoff = timezone.now() - GRACE
    (backlog,) = changes.lock_synsets([synset])  # Or a reviewer could choose one of the runs just now.
    arrays: list[int] = []
    settled = synset.runs.done().filter(BY_DEFAULT, job__finished__lte=cutoff).order_by("revision", "pk")
    if successor := settled.values("pk", "revision").last():
        old = synset.runs.filter(interim=True, chosen=False, job__finished__isnull=False)
        unused = unreferenced(old.filter(pk__lt=successor["pk"]).exclude(revision__gt=successor["revision"]))
        arrays += filter(None, unused.values_list("arrays", flat=True))
        unused.delete()

    ours = synset.snapshots.filter(pk__in=[*backlog.interim, new_snapshot or 0]).order_by("pk")
    newest = synset.snapshots.filter(created__lte=cutoff).order_by("pk").values_list("pk", flat=True).last()
    superseded = ours.filter(pk__lt=newest or 0)
    arrays += unreferenced(superseded).values_list("arrays", flat=True)
    unreferenced(superseded).delete()
    # One that an audit, a release or a user's run holds on to is left to the ordinary pruning.
    held = superseded.exclude(runs__interim=True).exclude(pk=synset.snapshot_id or 0)
    backlog.interim = list(ours.exclude(pk__in=held.values("pk")).values_list("pk", flat=True))
    backlog.save(update_fields=["interim"])
    unreferenced(Arrays.objects.filter(pk__in=arrays), Block).delete()
    for tag in synset.tags.all() if synset.has_tags else ():
        prune(tag, new_snapshot and tag.snapshot_id)
