"""Stored features and predictions. Vectors are raw little-endian floats."""

from datetime import timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import ImageSet, Synset

EMBEDDING_DTYPE = "<f2"
_PATIENCE = timedelta(days=7)


class Kind(models.TextChoices):
    FEATURES = "features"
    PREDICTIONS = "predictions"
    #: The project's own pictures, embedded by the operator's model.
    PICTURES = "pictures"


class VectorSet(models.Model):
    """An uploaded file, whose vectors are its `rows`; or the project's pictures, whose vectors are `Embedding`s."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="vector_sets")
    #: The synset that the upload named. Predictions are for it alone.
    synset = models.ForeignKey(Synset, models.CASCADE, null=True, related_name="vector_sets")
    #: Of a file of features: the sets whose images it describes.
    image_sets = models.ManyToManyField(ImageSet, related_name="vector_sets")
    #: Of a file of features: what made them, where it says so. Only files of one model fill in for each other.
    model = models.TextField(blank=True, default="")
    kind = models.CharField(max_length=20, choices=Kind)
    #: The file's name, or the model's.
    name = models.TextField()
    #: Runs see it. A file's rows are written in many transactions, and this shows them all at once.
    active = models.BooleanField(default=False)
    #: Kept until its rows are stored.
    upload = models.FileField(max_length=200, blank=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    row_count = models.PositiveIntegerField(default=0)
    width = models.PositiveIntegerField(default=0)
    dtype = models.CharField(max_length=4, default=EMBEDDING_DTYPE)
    #: Of predictions: each column's `Choice` id, which outlasts renaming and reordering.
    choices = models.JSONField(default=list)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    #: Of pictures: when embedding was last asked for by a person. Newer sets go before older ones.
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=models.Q(kind="pictures"), name="one_set_of_pictures"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def model_name(self) -> str:
        """Without the version that embeddings are kept under."""
        return (self.name if self.kind == Kind.PICTURES else self.model).partition("@")[0]

    @cached_property
    def image_set_ids(self) -> set[int]:
        return {image_set.pk for image_set in self.image_sets.all()}

    def is_for(self, synset: Synset) -> bool:
        if self.kind == Kind.FEATURES:
            return synset.image_set_id in self.image_set_ids
        return self.synset_id in (None, synset.pk)

    @property
    def clash(self) -> dict[str, Any]:
        """The question that an upload waits on, if any: its "sentence", the ids of "synsets" and of their "images"."""
        return self.job.result.get("clash", {}) if self.job and not self.active else {}

    @property
    def is_awaited(self) -> bool:
        """Whether an upload that is not active may yet be: it is being received, stored or asked about."""
        if self.job and self.job.pending:
            return True
        is_open = self.clash or (self.job is None and self.upload.name)
        return bool(is_open) and timezone.now() - self.created < _PATIENCE


class Row(models.Model):
    vector_set = models.ForeignKey(VectorSet, models.CASCADE, related_name="rows", db_index=False)
    #: `images.group_of` its key, so that a synset reads only the rows that it may match.
    group = models.BigIntegerField()
    key = models.TextField()
    vector = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["vector_set", "group"], name="rows_by_group")]

    def __str__(self) -> str:
        return self.key


class Embedding(models.Model):
    """What a model made of a picture's content."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="embeddings")
    sha256 = models.CharField(max_length=64)
    model = models.TextField()
    #: Empty for a picture that could not be read, and then `fault` says why.
    vector = models.BinaryField()
    fault = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sha256", "model", "project"], name="one_embedding")]

    def __str__(self) -> str:
        return self.sha256


class Coverage(models.Model):
    """The features and predictions that a synset was last seen to have."""

    synset = models.OneToOneField(Synset, models.CASCADE, related_name="coverage")
    #: As `evidence.Evidence.record`.
    record = models.JSONField(default=dict)
    #: The record when the synset's revision was last raised for it.
    published = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"Features of {self.synset}"
