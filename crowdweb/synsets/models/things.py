"""What votes are about and who casts them."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, Self

from django.db import models
from django.urls import reverse

from crowdweb.projects.models import Project
from crowdweb.synsets import bulk
from crowdweb.synsets.models.snapshot import Snapshot

_WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)


def key_digest(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "little", signed=True)


class Keyed(models.Model):
    """Something that exports name. Only exclusive jobs create these, which keeps keys unique in a project."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="%(class)ss", db_index=False)
    key = models.TextField()
    #: `key_digest(key)`. A key can be a whole paragraph, which is too long to index.
    digest = models.BigIntegerField()

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["project", "digest"], name="%(class)s_by_key")]

    def __str__(self) -> str:
        return self.key

    @classmethod
    def ids_by_key(cls, project_id: int, keys: Iterable[str]) -> dict[str, int]:
        """The ids of those keys that exist."""
        wanted = set(keys)
        rows = cls._default_manager.filter(
            project_id=project_id, digest__in=bulk.among(map(key_digest, wanted))
        )
        return {key: pk for key, pk in rows.values_list("key", "pk") if key in wanted}


class Picture(models.Model):
    """An uploaded picture file. It waits here until an image's key matches its path."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pictures")
    #: As the user named it. The stored files' names are the server's own.
    path = models.TextField()
    sha256 = models.CharField(max_length=64)
    file = models.FileField(max_length=200)
    thumbnail = models.FileField(max_length=200)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.path


class Image(Keyed):
    #: Where the export said the picture is, when the key itself does not.
    location = models.TextField(blank=True)
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="images")

    @property
    def remote_url(self) -> str:
        """For the browser alone to load, and only by http(s)."""
        return next((text for text in (self.location, self.key) if _WEB_ADDRESS.match(text)), "")

    @property
    def src(self) -> str:
        return reverse("picture", args=[self.picture_id]) if self.picture_id else self.remote_url

    @property
    def thumbnail_src(self) -> str:
        return reverse("thumbnail", args=[self.picture_id]) if self.picture_id else self.remote_url

    @property
    def short_key(self) -> str:
        """A path's telling end, for captions."""
        return "/".join(self.key.split("/")[-2:]) if self.remote_url == self.key else self.key


class Worker(Keyed):
    pass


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
