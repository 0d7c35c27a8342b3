"""A collection, the people who vote in it, and their tasks.

Locks are taken in one order: a participant, their collection, a synset's parts, and last whatever storing a
vote takes. A participant's lock guards their tasks and counters. The collection's guards its candidates and
every new claim on the budget. Answering a leased task claims nothing new, so it needs only the first.
"""

import secrets
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone

from crowdweb.accounts.projects.models import Project
from crowdweb.synsets.models import Choice, Image, Synset, Worker
from crowdweb.votes.models import VoteSource

#: How long a worker keeps their tasks after their last answer.
LEASE = timedelta(minutes=2)
MAX_TEXT = 10_000


def _between(lowest: int, highest: int) -> list[Any]:
    return [MinValueValidator(lowest), MaxValueValidator(highest)]


def validate_confidence(share: float) -> None:
    if not 0 < share < 1:
        raise ValidationError("Give a share between 0 and 1, such as 0.95.")


def validate_return_url(text: str) -> None:
    URLValidator(["http", "https"], message="Give an address that begins with https:// or http://.")(text)


def new_link() -> str:
    return secrets.token_urlsafe(24)


class State(models.TextChoices):
    OPEN = "open"
    PAUSED = "paused"
    DONE = "done"


class Ending(models.TextChoices):
    BUDGET = "budget", "The budget is spent."
    SETTLED = "settled", "Every image is settled."
    MAX_VOTES = "max_votes", "Every image that workers could judge is settled or has its most votes."
    STOPPED = "stopped", "An admin ended it."
    WITHDRAWN = "withdrawn", "It was withdrawn, and its votes with it."


class Collection(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="collections")
    source = models.OneToOneField(VoteSource, models.RESTRICT, related_name="collection")
    name = models.CharField(max_length=200)
    #: Not hashed, since admins must be able to copy it again.
    link = models.CharField(max_length=64, unique=True, default=new_link)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    ending = models.CharField(max_length=10, choices=Ending, blank=True)

    budget = models.PositiveIntegerField(null=True, blank=True, validators=_between(1, 10**9))
    #: Counts an image's votes from every source.
    max_votes = models.PositiveIntegerField(validators=_between(1, 10_000))
    confidence = models.FloatField(default=0.95, validators=[validate_confidence])
    votes_per_worker = models.PositiveIntegerField(null=True, blank=True, validators=_between(1, 10**9))
    #: How many images with feedback come before a worker's first task in a synset.
    practice = models.PositiveSmallIntegerField(default=0, validators=_between(0, 20))
    #: Whether yes/no synsets are shown as a grid.
    grid = models.BooleanField(default=False)
    members_only = models.BooleanField(default=False)
    consent = models.TextField(blank=True, max_length=MAX_TEXT)
    completion_code = models.CharField(max_length=100, blank=True)
    return_url = models.CharField(max_length=500, blank=True, validators=[validate_return_url])

    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("collection", args=[self.pk])

    @property
    def withdrawn(self) -> bool:
        return self.ending == Ending.WITHDRAWN

    def lock(self) -> None:
        """Hold the row until the transaction ends, and see its latest state."""
        _lock(self)

    def bought(self) -> int:
        return self.participants.aggregate(total=models.Sum("votes", default=0))["total"]

    def claimed(self) -> int:
        """The votes bought, and those that leased tasks will buy."""
        claims = models.Sum(models.F("votes") + models.F("leased_votes"), default=0)
        return self.participants.aggregate(total=claims)["total"]


class CollectionSynset(models.Model):
    """One synset in a collection: its instructions, and where its images stood at the last plan."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="parts", db_index=False)
    synset = models.ForeignKey(Synset, models.CASCADE, related_name="collection_parts")
    instructions = models.TextField(blank=True)
    #: When a worker last began a block of it. The part that has waited longest is next.
    served = models.DateTimeField(auto_now_add=True)

    #: None while a plan is owed for the present settings.
    planned = models.DateTimeField(null=True)
    # What the plan rests on. `runs/refreshing/plans.py` tells from these when the next is due.
    revision = models.PositiveIntegerField(default=0)
    run_number = models.BigIntegerField(default=0)
    #: Whether that run had weighed every vote.
    caught_up = models.BooleanField(default=False)

    # Each image is in just one of the five that follow `images`.
    images = models.PositiveIntegerField(default=0)
    settled = models.PositiveIntegerField(default=0)
    wanted = models.PositiveIntegerField(default=0)
    at_max_votes = models.PositiveIntegerField(default=0)
    #: Several workers passed on it, or an expert found it ambiguous.
    set_aside = models.PositiveIntegerField(default=0)
    no_picture = models.PositiveIntegerField(default=0)
    #: How many labels the run expects to be wrong. An image with no label counts as a blind guess.
    expected_errors = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["collection", "synset"], name="one_part")]

    def __str__(self) -> str:
        return f"{self.synset} in {self.collection}"


class Example(models.Model):
    """An image that the instructions show with its choice. It is never a task."""

    part = models.ForeignKey(CollectionSynset, models.CASCADE, related_name="examples")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    choice = models.ForeignKey(Choice, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.image}: {self.choice}"


class Purpose(models.TextChoices):
    VOTE = "vote"
    CHECK = "check"
    PRACTICE = "practice"


def _unchecked(to: type[models.Model], null: bool = False) -> models.ForeignKey:
    """For a row that must neither hold up nor slow down the deletion of what it names."""
    return models.ForeignKey(
        to, models.DO_NOTHING, null=null, db_constraint=False, db_index=False, related_name="+"
    )


class Candidate(models.Model):
    """An image that the last plan offers. Leasing reads only these, however large the synset is."""

    part = models.ForeignKey(CollectionSynset, models.CASCADE, related_name="candidates", db_index=False)
    image = _unchecked(Image)
    purpose = models.CharField(max_length=10, choices=Purpose)
    #: The expert's label, for a check or practice.
    expected = _unchecked(Choice, null=True)
    #: The lowest is leased first.
    place = models.IntegerField()
    #: How many more leases it may get before a run has weighed its votes.
    room = models.IntegerField()
    #: Whether somebody has voted on it, or is about to.
    voted = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["part", "image"], name="one_candidate")]
        indexes = [models.Index(fields=["part", "purpose", "place"], name="candidates_in_order")]

    def __str__(self) -> str:
        return f"candidate {self.pk}"


class Stop(models.TextChoices):
    GUESSING = "guessing"
    BLOCKED = "blocked"


class Participant(models.Model):
    """A worker in one collection."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="participants", db_index=False)
    worker = models.ForeignKey(Worker, models.CASCADE, related_name="participations")
    # Prolific's, from the address.
    study = models.CharField(max_length=100, blank=True)
    session = models.CharField(max_length=100, blank=True)
    erased = models.BooleanField(default=False)
    stopped = models.CharField(max_length=10, choices=Stop, blank=True)

    joined = models.DateTimeField(auto_now_add=True)
    last_answer = models.DateTimeField(null=True)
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
    #: See `guessing.py`.
    suspicion = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["collection", "worker"], name="one_participant")]
        indexes = [models.Index(fields=["collection", "lease_ends"], name="leases_by_end")]

    def __str__(self) -> str:
        return str(self.worker)

    @property
    def project(self) -> Project:
        return self.collection.project

    @property
    def completion(self) -> str:
        if self.stopped:
            return self.stopped
        quota = self.collection.votes_per_worker
        if quota and self.answers >= quota:
            return "completed"
        if self.finished:
            return "cut short" if quota else "completed"
        return "unfinished"

    @property
    def about_to_finish(self) -> bool:
        """In a collection that has ended: whether they are still at their screen, and have yet to hear of it."""
        return not self.finished and timezone.now() - (self.last_answer or self.joined) < LEASE

    @property
    def pace(self) -> float | None:
        """Seconds for each picture."""
        return self.seconds / (self.answers + self.skips) if self.answers + self.skips else None

    def lock(self) -> None:
        """Hold the row until the transaction ends, and see its latest state."""
        _lock(self)


class WorkerToken(models.Model):
    """Opens one participant's tasks. Joining again under the same name makes another."""

    participant = models.ForeignKey(Participant, models.CASCADE, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    #: Who signed in, in a collection for members only.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return f"token of {self.participant}"


class TaskState(models.TextChoices):
    LEASED = "leased"
    #: Its lease ran out. The same worker may get it again.
    RETURNED = "returned"
    ANSWERED = "answered"
    UNSURE = "unsure", "can't tell"
    BROKEN = "broken", "the picture is broken"


SKIPS = (TaskState.UNSURE, TaskState.BROKEN)


class Task(models.Model):
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="tasks", db_index=False)
    part = models.ForeignKey(CollectionSynset, models.CASCADE, related_name="tasks", db_index=False)
    image = _unchecked(Image)
    purpose = models.CharField(max_length=10, choices=Purpose)
    expected = _unchecked(Choice, null=True)
    #: False for practice, and for a check on an image that has its most votes.
    buys_vote = models.BooleanField()
    state = models.CharField(max_length=10, choices=TaskState, default=TaskState.LEASED)

    #: An answer with a lower revision has been acted on already.
    revision = models.PositiveIntegerField(default=0)
    answered = models.DateTimeField(null=True)
    #: Only this token may change the answer.
    answered_by = _unchecked(WorkerToken, null=True)
    vote_number = models.BigIntegerField(null=True)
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


class ErrorReading(models.Model):
    """A point on the curve of a collection's estimated error."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="readings")
    votes = models.PositiveIntegerField()
    error = models.FloatField()

    def __str__(self) -> str:
        return f"{self.error:.1%} at {self.votes:,} votes"


def _lock(row: models.Model) -> None:
    latest = type(row)._base_manager.select_for_update(no_key=True).values().get(pk=row.pk)
    for name, value in latest.items():
        setattr(row, name, value)
