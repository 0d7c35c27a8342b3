from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from aggregation.readers import without_advice
from crowdweb.accounts.projects.models import Project


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Queue(models.TextChoices):
    """Each has its own consumer, so that nobody at a screen waits behind bulk work."""

    INTERACTIVE = "interactive"
    BULK = "bulk"


PENDING = (Status.QUEUED, Status.RUNNING)
#: What lists of jobs can be narrowed to.
STATUS_FILTERS: dict[str, tuple[Status, ...]] = {"pending": PENDING, **{s.value: (s,) for s in Status}}
#: The kind of a job that does nothing itself and ends when its parts have.
GROUP = "group"


class Job(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=40)
    title = models.TextField()
    arguments = models.JSONField(default=dict)
    queue = models.CharField(max_length=20, choices=Queue)
    #: Jobs with the same lock run one at a time, oldest first.
    lock = models.CharField(max_length=40, blank=True)
    #: Consumers leave it alone until then.
    not_before = models.DateTimeField(null=True)
    #: The jobs that a group, or a job that is `waiting`, ends with.
    parts = models.ManyToManyField("self", symmetrical=False, related_name="groups")

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    progress = models.FloatField(default=0)
    step = models.TextField(blank=True)
    error = models.TextField(blank=True)
    result = models.JSONField(default=dict)
    #: The page that shows the outcome.
    next_url = models.TextField(blank=True)
    cancelled = models.BooleanField(default=False)
    #: Its own work is done and visible. It counts as running, with no lock or consumer, until its parts end.
    waiting = models.BooleanField(default=False)

    #: Raised by each claim, so it also tells the current attempt from one that was given up for lost.
    attempts = models.PositiveIntegerField(default=0)
    #: While queued, when its id was last sent; while running, the last sign of life.
    heartbeat = models.DateTimeField(null=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)
    started = models.DateTimeField(null=True)
    finished = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["status", "lock"]), models.Index(fields=["project", "started"])]
        constraints = [
            models.UniqueConstraint(
                fields=["lock"],
                condition=models.Q(status="running") & ~models.Q(lock=""),
                name="one_lock_holder",
            )
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @property
    def pending(self) -> bool:
        return self.status in PENDING

    @property
    def error_for_pages(self) -> str:
        """The error without the flags that it names for a command's user."""
        return without_advice(self.error)

    @property
    def duration(self) -> str:
        """How long it ran, or has run so far, in words."""
        if self.started is None or self.status == Status.QUEUED:
            return ""
        seconds = ((self.finished or timezone.now()) - self.started).total_seconds()
        if seconds < 120:
            return f"{seconds:.{1 if seconds < 10 else 0}f} s"
        return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
