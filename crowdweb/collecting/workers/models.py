"""The people who vote in a collection, and their tasks."""

import math
from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone

from crowdweb.accounts.projects.models import Project
from crowdweb.collecting.models import Collection, CollectionSynset, Purpose, unchecked_key
from crowdweb.core import sql
from crowdweb.synsets.models import Choice, Image, Worker

#: How long a worker keeps their tasks after their last answer.
LEASE = timedelta(minutes=2)


class Stop(models.TextChoices):
    GUESSING = "guessing"
    #: The model found that they repeat an earlier worker's answers.
    ECHO = "echo"
    BLOCKED = "blocked"


class Participant(models.Model):
    """A worker in one collection. Each of their sessions on Prolific is a participant of its own."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="participants", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="participations")
    #: As they gave it. The worker's has a number after it if it was taken.
    name = models.TextField(blank=True)
    #: The digest of their browser's cookie.
    browser = models.CharField(max_length=64, blank=True, db_index=True)
    #: Given with their first task, and shown at the end.
    receipt = models.CharField(max_length=16, blank=True)
    # Prolific's, from the address.
    study = models.CharField(max_length=100, blank=True)
    session = models.CharField(max_length=100, blank=True)
    erased = models.BooleanField(default=False)
    stopped = models.CharField(max_length=10, choices=Stop, blank=True)
    #: An admin let them go on, so the model's flags no longer stop them.
    trusted = models.BooleanField(default=False)
    #: They have begun a later session.
    superseded = models.BooleanField(default=False)

    joined = models.DateTimeField(auto_now_add=True)
    #: Skips, undoing and corrections don't move it.
    last_answer = models.DateTimeField(null=True)
    #: Up to when `seconds` are counted.
    clocked = models.DateTimeField(null=True)
    #: When they were told that there is no more for them.
    finished = models.DateTimeField(null=True)
    #: None while they hold no task.
    lease_ends = models.DateTimeField(null=True)
    #: Spent on tasks, by the server's clock. A pause counts for at most `LEASE`.
    seconds = models.FloatField(default=0)

    #: The block that they are in, and how many more of its tasks they get.
    part = models.ForeignKey(CollectionSynset, models.SET_NULL, null=True, related_name="+")
    block_left = models.PositiveIntegerField(default=0)
    #: Their leased tasks that will become votes.
    leased_votes = models.PositiveIntegerField(default=0)
    votes = models.PositiveIntegerField(default=0)
    #: Votes, and checks that did not become one.
    answers = models.PositiveIntegerField(default=0)
    skips = models.PositiveIntegerField(default=0)
    checks = models.PositiveIntegerField(default=0)
    checks_passed = models.PositiveIntegerField(default=0)
    #: See `guessers.py`.
    suspicion = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["collection", "worker"], condition=models.Q(superseded=False), name="one_session"
            )
        ]
        indexes = [models.Index(fields=["collection", "lease_ends"], name="leases_by_end")]

    def __str__(self) -> str:
        return str(self.worker)

    @property
    def project(self) -> Project:
        return self.collection.project

    @property
    def at_quota(self) -> bool:
        return self.answers >= (self.collection.votes_per_worker or math.inf)

    @property
    def completion(self) -> str:
        if self.stopped:
            return self.stopped
        if not self.receipt:
            return "no task"
        if self.skips > self.answers:
            return "skipping"
        if self.at_quota:
            return "completed"
        if self.finished:
            return "cut short" if self.collection.votes_per_worker else "completed"
        return "unfinished"

    @property
    def about_to_finish(self) -> bool:
        """In a collection that has ended: whether they are still at their screen, and have yet to hear of it."""
        return not self.finished and timezone.now() - (self.clocked or self.joined) < LEASE

    @property
    def pace(self) -> float | None:
        """Seconds for each picture."""
        return self.seconds / (self.answers + self.skips) if self.answers + self.skips else None

    def held(self) -> list["Task"]:
        """Their leased tasks, in order."""
        tasks = sql.select(Task, f"participant_id = %s AND state = '{TaskState.LEASED}'", [self.pk])
        return sorted(tasks, key=lambda task: task.pk)

    def lock(self) -> None:
        """Hold the row until the transaction ends, and see its latest state."""
        sql.refresh(self, sql.rows(*sql.lock_of(self)))


class WorkerToken(models.Model):
    """Opens one participant's tasks."""

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    #: Who signed in, in a collection for members only.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    #: They joined by their browser's sign-in, so it holds only while they are signed in.
    needs_sign_in = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"token of {self.participant}"


class TaskState(models.TextChoices):
    LEASED = "leased"
    #: Its lease ran out, or its answer was withdrawn. The same worker may get it again.
    RETURNED = "returned"
    ANSWERED = "answered"
    UNSURE = "unsure", "can't tell"
    BROKEN = "broken", "the picture is broken"


SKIPS = (TaskState.UNSURE, TaskState.BROKEN)


class Task(models.Model):
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="tasks", db_index=False)
    part = models.ForeignKey(CollectionSynset, models.CASCADE, related_name="tasks", db_index=False)
    image = unchecked_key(Image)
    purpose = models.CharField(max_length=10, choices=Purpose)
    expected = unchecked_key(Choice, null=True)
    #: False for practice, a check on an image that has its most votes, and a late answer that was not needed.
    buys_vote = models.BooleanField()
    state = models.CharField(max_length=10, choices=TaskState, default=TaskState.LEASED)

    #: An answer with a lower revision has been acted on already.
    revision = models.PositiveIntegerField(default=0)
    #: Undoing leaves it, so it also tells a correction from a first answer.
    answered = models.DateTimeField(null=True)
    choice = unchecked_key(Choice, null=True)
    #: The digest of the `Briefing` that it was leased under.
    briefing = models.CharField(max_length=16, blank=True)
    #: What an answered check added to its worker's suspicion. Below 0 if they passed.
    suspicion = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "part", "image"], name="one_task")]
        indexes = [
            models.Index(fields=["participant", "state"], name="tasks_of_participant"),
            models.Index(fields=["part", "state", "image"], name="tasks_of_part"),
        ]

    def __str__(self) -> str:
        return f"task {self.pk}"
