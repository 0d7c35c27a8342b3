from django.conf import settings
from django.db import models
from django.urls import reverse

from crowdweb.jobs.models import Job
from crowdweb.projects.models import Project
from crowdweb.synsets.models import Arrays, Choice, Image, Picture, Synset, Worker


class Kind(models.TextChoices):
    """What a file is read as."""

    VOTES = "votes", "Votes, pictures or both"
    PICTURES = "pictures", "Pictures only"
    LABELS = "labels", "Expert labels, which methods learn from"
    TRUTH = "truth", "True labels, only to score the runs"
    DEFINITIONS = "definitions", "Synsets' names and definitions"


class State(models.TextChoices):
    #: Uploaded, and waiting at the preview. It has no job yet.
    DRAFT = "draft"
    #: Its job waits, runs or failed. Whatever it wrote is invisible.
    PENDING = "pending"
    DONE = "done"
    UNDONE = "undone"


class Import(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    job = models.OneToOneField(Job, models.RESTRICT, null=True, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.VOTES)
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    name = models.TextField()
    #: Deleted once read, since some platforms' exports hold workers' addresses.
    upload = models.FileField(max_length=200)
    sha256 = models.CharField(max_length=64)
    #: Of the header, to find the mapping again for the next such file.
    signature = models.CharField(max_length=64, blank=True)
    mapping = models.JSONField(default=dict)
    #: What it did; for a draft, what it would do.
    report = models.JSONField(default=dict)
    #: A CSV of the rows and pictures that it could not use.
    skipped = models.FileField(max_length=200, blank=True)
    synsets = models.ManyToManyField(Synset, related_name="imports")
    #: Imports that hold the same picture under the same path share it.
    pictures = models.ManyToManyField(Picture, related_name="imports")
    #: `votes`: the ids of other imports' votes that this file held too. It inherits them if those are undone.
    confirmed = models.OneToOneField(Arrays, models.SET_NULL, null=True, related_name="+")
    #: `wnid`, `name` and `definition`, kept for synsets that come later.
    definitions = models.OneToOneField(Arrays, models.SET_NULL, null=True, related_name="+")
    #: For undoing: `declared`, the ids of choices, and `described`, synset id → field → [before, after].
    changes = models.JSONField(default=dict)
    #: Each table's highest id when its job began. Set for as long as there may be something to clean up.
    marks = models.JSONField(null=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("import", args=[self.pk])

    @property
    def status(self) -> str:
        """The state, or while that is pending the job's: queued, running or failed."""
        return self.job.status if self.state == State.PENDING and self.job else self.state


class Truth(models.Model):
    """The true labels that one import gave for one synset."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="truths")
    synset = models.ForeignKey(Synset, models.CASCADE, related_name="truths")
    #: `labels`: image (its id) and answer (a choice's id, or one of `truth.MARKS`), sorted by image.
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")
    #: Of the expert labels that it made. None if it only evaluates.
    action = models.UUIDField(null=True)

    def __str__(self) -> str:
        return f"{self.source} for {self.synset}"


def _reference(to: type[models.Model]) -> models.ForeignKey:
    """Checks and indexes that no query needs would slow a load of millions several times over."""
    return models.ForeignKey(to, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")


class Vote(models.Model):
    """A vote as one import gave it. A later import that changes it adds a row; none is ever edited.

    Only the rows of imports that are done exist as far as users can tell. `aggregation.versions` says which
    rows are versions of one vote.
    """

    source = _reference(Import)
    synset = _reference(Synset)
    image = _reference(Image)
    worker = _reference(Worker)
    choice = _reference(Choice)
    #: The file's own answer, where that is not the choice's spelling.
    answer = models.TextField(blank=True)
    assignment = models.TextField(blank=True)
    slot = models.IntegerField()
    #: An `aggregation.versions.Status`.
    status = models.SmallIntegerField()
    #: Seconds since 1970 UTC.
    time = models.FloatField(null=True)
    seconds = models.FloatField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["synset", "image"], name="votes_of_image"),
            models.Index(fields=["source"], name="votes_of_import"),
        ]

    def __str__(self) -> str:
        return f"vote {self.pk}"


class Exclusion(models.Model):
    """A worker whose votes in a synset are kept but don't count."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="exclusions", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="exclusions")
    reason = models.TextField(blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "worker"], name="one_exclusion")]

    def __str__(self) -> str:
        return f"{self.worker} in {self.synset}"
