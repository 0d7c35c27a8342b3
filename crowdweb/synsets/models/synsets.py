"""Synsets and their choices."""

from typing import Any, Self

from django.db import models
from django.urls import reverse

from crowdweb.synsets.models.keyed import Keyed
from crowdweb.synsets.models.snapshot import Snapshot


class SynsetQuerySet(models.QuerySet["Synset"]):
    def visible(self) -> Self:
        """A synset shows once an import has given it a snapshot."""
        return self.filter(snapshot__isnull=False).select_related("project", "snapshot__arrays")


class Synset(Keyed):
    name = models.TextField()
    wnid = models.CharField(max_length=20, blank=True)
    definition = models.TextField(blank=True)
    #: The votes that count now. Moving this pointer is what makes an import visible.
    snapshot = models.OneToOneField(Snapshot, models.SET_NULL, null=True, related_name="current_of")
    #: Raised by every change to what a run sees, which makes older runs stale.
    revision = models.PositiveIntegerField(default=0)
    #: Raised by every change to an expert's verdict, also those that train nothing.
    label_revision = models.PositiveIntegerField(default=0)

    objects = SynsetQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("synset", args=[self.pk])

    @property
    def current(self) -> Snapshot:
        """The snapshot of a visible synset."""
        if self.snapshot is None:
            raise Snapshot.DoesNotExist(f"Synset {self.pk} has no votes.")
        return self.snapshot

    def lock(self) -> None:
        """Hold the row until the transaction ends, and see its latest state."""
        fields = ("snapshot_id", "revision", "label_revision")
        row: Any = Synset.objects.select_for_update(no_key=True).values(*fields).get(pk=self.pk)
        for name in fields:
            setattr(self, name, row[name])


class Choice(models.Model):
    """An answer that votes gave. Renaming, merging and ignoring leave the votes alone, so all can be undone."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="choices")
    #: The folded spelling that imports match.
    answer = models.TextField()
    name = models.TextField()
    #: Set once an admin orders the choices. Those without follow in the default order.
    position = models.PositiveIntegerField(null=True)
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    ignored = models.BooleanField(default=False)
    #: Offered even with no votes: a layout declared it, or an admin added it.
    declared = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
