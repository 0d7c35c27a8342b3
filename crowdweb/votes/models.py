from django.conf import settings
from django.db import models

from crowdweb.accounts.projects.models import Project
from crowdweb.synsets.models import Arrays, Choice, Image, Synset, Worker


class VoteSource(models.Model):
    """Where votes came from: an import, one request of a feed, or a collection. They count while it is live."""

    class State(models.TextChoices):
        PENDING = "pending"
        LIVE = "live"
        WITHDRAWN = "withdrawn"

    project = models.ForeignKey(Project, models.CASCADE, related_name="sources")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    #: Its withdrawal has begun, so a source that repeats one of its votes must keep a row of its own.
    leaving = models.BooleanField(default=False)
    #: `votes`: the ids of other sources' votes that it held too. It inherits them if those are withdrawn.
    confirmed = models.OneToOneField(Arrays, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"source {self.pk}"


class CreatedRows(models.Model):
    """Rows that a pending source created, noted in the same transaction. A clean-up deletes no others."""

    source = models.ForeignKey(VoteSource, models.CASCADE, related_name="made")
    #: The model's name in lower case.
    table = models.CharField(max_length=20)
    #: Little-endian 64-bit integers.
    ids = models.BinaryField()

    def __str__(self) -> str:
        return f"{self.table} rows of {self.source}"


def _reference(to: type[models.Model]) -> models.ForeignKey:
    """Checks and indexes that no query needs would slow a load of millions several times over."""
    return models.ForeignKey(to, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")


class Vote(models.Model):
    """A vote as one source gave it. A later source that changes it adds a row.

    Only the rows of live sources exist as far as users can tell. `aggregation.votes` says which rows are
    versions of one vote.
    """

    source = _reference(VoteSource)
    synset = _reference(Synset)
    image = _reference(Image)
    worker = _reference(Worker)
    choice = _reference(Choice)
    #: The file's own answer, where that is not the choice's spelling.
    answer = models.TextField(blank=True)
    assignment = models.TextField(blank=True)
    slot = models.IntegerField()
    #: An `aggregation.votes.Status`.
    status = models.SmallIntegerField()
    #: Seconds since 1970 UTC.
    time = models.FloatField(null=True)
    seconds = models.FloatField(null=True)
    #: For a collection's vote: the version of the synset's instructions that its worker had.
    instructions = models.IntegerField(null=True)
    #: True from when `live.record` stores it until a count has it, and otherwise None.
    uncounted = models.BooleanField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["synset", "image"], name="votes_of_image"),
            models.Index(fields=["source"], name="votes_of_import"),
            models.Index(fields=["synset"], condition=models.Q(uncounted=True), name="votes_to_count"),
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
