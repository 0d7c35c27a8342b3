from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import Arrays, Picture, Synset

#: How an image can differ between two releases, in the order in which pages show them.
KINDS = ("changed", "added", "removed")


class ReleaseQuerySet(models.QuerySet["Release"]):
    def visible(self) -> Self:
        return self.filter(frozen__isnull=False)


class Release(models.Model):
    """A project's final labels at one moment. It copies all that it shows, so nothing later can change it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases")
    name = models.CharField(max_length=100)
    notes = models.TextField(blank=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")

    # Set together, once it is whole. Deleting it begins by taking `frozen` away.
    frozen = models.DateTimeField(null=True)
    csv_sha256 = models.CharField(max_length=64, blank=True)
    jsonl_sha256 = models.CharField(max_length=64, blank=True)
    synset_count = models.PositiveIntegerField(default=0)
    label_count = models.PositiveBigIntegerField(default=0)
    stale_count = models.PositiveIntegerField(default=0)
    #: Whether its downloads have `unvoted` and `vote_tied`. Those that 1.0.0 froze lack them: checksums must hold.
    vote_flags = models.BooleanField(default=False, db_default=False)
    #: See `cards.Totals.card`.
    card = models.JSONField(default=dict)

    objects = ReleaseQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_release_of_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("release", args=[self.pk])

    @property
    def file_name(self) -> str:
        return f"{self.card['project'][:60]} {self.name}"


class Part(models.Model):
    """One synset of a release. Its arrays are described in `frozen.py`."""

    release = models.ForeignKey(Release, models.CASCADE, related_name="parts")
    #: Only for links. The key is what tells a synset from one release to the next.
    synset = models.ForeignKey(Synset, models.SET_NULL, null=True, related_name="+")
    key = models.TextField()
    name = models.TextField()
    #: For a tag, the key of its question.
    question = models.TextField(blank=True, default="", db_default="")
    choices = models.JSONField()
    size = models.PositiveIntegerField()
    arrays = models.OneToOneField(Arrays, models.RESTRICT, related_name="+")
    #: Of the keys and their labels alone, so that a comparison can pass over synsets that are the same.
    digest = models.CharField(max_length=64)
    #: See `cards.of_synset`.
    card = models.JSONField()

    def __str__(self) -> str:
        return self.name


class ReleasedPicture(models.Model):
    """A picture that a release shows, and that must therefore outlive the import that brought it."""

    picture = models.OneToOneField(Picture, models.CASCADE, primary_key=True, related_name="kept")
    #: One that shows it. A release that is deleted passes it on to another.
    release = models.ForeignKey(Release, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.picture} in {self.release}"


class Comparison(models.Model):
    """What differs between two releases. Neither changes, so it is worked out once."""

    old = models.ForeignKey(Release, models.CASCADE, related_name="+")
    new = models.ForeignKey(Release, models.CASCADE, related_name="comparisons")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    done = models.BooleanField(default=False)
    synset_count = models.PositiveIntegerField(default=0)
    changed = models.PositiveBigIntegerField(default=0)
    added = models.PositiveBigIntegerField(default=0)
    removed = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["old", "new"], name="one_comparison")]

    def __str__(self) -> str:
        return f"From {self.old} to {self.new}"

    def get_absolute_url(self) -> str:
        return reverse("release-comparison", args=[self.pk])

    @property
    def project(self) -> Project:
        return self.new.project


class Difference(models.Model):
    """A synset that differs. Its array `changes` has each image's `old` and `new` row, or -1, by kind."""

    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="differences")
    old = models.ForeignKey(Part, models.CASCADE, null=True, related_name="+")
    new = models.ForeignKey(Part, models.CASCADE, null=True, related_name="+")
    key = models.TextField()
    name = models.TextField()
    arrays = models.OneToOneField(Arrays, models.RESTRICT, related_name="+")
    changed = models.PositiveIntegerField()
    added = models.PositiveIntegerField()
    removed = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.name

    def range_of(self, kind: str | None) -> range:
        """Where one kind of change is in `changes`, or all are."""
        sizes = [getattr(self, name) for name in KINDS]
        if kind is None:
            return range(sum(sizes))
        return range(sum(sizes[: KINDS.index(kind)]), sum(sizes[: KINDS.index(kind) + 1]))
