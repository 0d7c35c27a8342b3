"""A collection, its synsets with their instructions, and its plan.

Locks are taken in one order: a participant, their collection, a synset's parts, candidates, a synset's backlog.
A participant's lock guards their tasks and counters, and is all that an answer or an ordinary lease takes. The
collection's is for whatever makes tickets, or claims a vote that no ticket has paid for.
"""

import secrets
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, URLValidator
from django.db import models
from django.urls import reverse

from crowdweb.accounts.projects.models import Project
from crowdweb.core import sql
from crowdweb.synsets.models import Choice, Image, Synset
from crowdweb.votes.models import VoteSource

MAX_TEXT = 10_000
#: The fields in which a plan says where a synset's images stand.
FIGURES = ("images", "settled", "wanted", "at_max_votes", "set_aside", "no_picture", "expected_errors")


def _between(lowest: int, highest: int) -> list[Any]:
    return [MinValueValidator(lowest), MaxValueValidator(highest)]


def validate_confidence(share: float) -> None:
    if not 0 < share < 1:
        raise ValidationError("Give a share between 0 and 1, such as 0.95.")


def validate_return_url(text: str) -> None:
    URLValidator(["http", "https"], message="Give an address that begins with https:// or http://.")(text)


def new_link() -> str:
    return secrets.token_urlsafe(24)


def new_stamp() -> str:
    return secrets.token_hex(8)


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
    #: A fixed overlap, in place of `confidence`. `max_votes` then equals it.
    votes_per_image = models.PositiveIntegerField(null=True, blank=True, validators=_between(1, 10_000))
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
    #: New with every change to it or its instructions. Processes cache both by this.
    stamp = models.CharField(max_length=16, default=new_stamp)

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.stamp = new_stamp()
        if "update_fields" in kwargs:
            kwargs["update_fields"] = [*kwargs["update_fields"], "stamp"]
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("collection", args=[self.pk])

    @property
    def withdrawn(self) -> bool:
        return self.ending == Ending.WITHDRAWN

    def lock(self) -> None:
        """Hold the row until the transaction ends, and see its latest state."""
        sql.refresh(self, sql.rows(*sql.lock_of(self)))

    def end(self, ending: Ending) -> None:
        self.state, self.ending = State.DONE, ending
        self.save(update_fields=["state", "ending"])

    def synset_ids(self) -> models.QuerySet[Any, int]:
        return self.parts.order_by("pk").values_list("synset", flat=True)

    def bought(self) -> int:
        return self._total("votes")

    def claimed(self) -> int:
        """The votes bought, and those that leased tasks will buy."""
        return self._total("votes + leased_votes")

    def _total(self, of: str) -> int:
        total = f"SELECT sum({of}) FROM {self.participants.model._meta.db_table} WHERE collection_id = %s"
        return sql.rows(total, [self.pk])[0][0] or 0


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

    def example_labels(self) -> dict[int, int]:
        """Image → choice, by id."""
        return dict(self.examples.order_by("pk").values_list("image", "choice"))


class Example(models.Model):
    """An image that the instructions show with its choice. It is never a task."""

    part = models.ForeignKey(CollectionSynset, models.CASCADE, related_name="examples")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    choice = models.ForeignKey(Choice, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return f"{self.image}: {self.choice}"


class Briefing(models.Model):
    """One version of all that workers are told of a synset. It never changes, and each vote records its number."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="briefings", db_index=False)
    number = models.PositiveIntegerField()
    #: See `briefings.content`.
    content = models.JSONField()
    #: Of the content. Workers know a version by this.
    digest = models.CharField(max_length=16)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "digest"], name="one_briefing")]

    def __str__(self) -> str:
        return f"version {self.number} of {self.synset}"


class Purpose(models.TextChoices):
    VOTE = "vote"
    CHECK = "check"
    PRACTICE = "practice"


def unchecked_key(to: type[models.Model], null: bool = False) -> models.ForeignKey:
    """For a row that must neither hold up nor slow down the deletion of what it names."""
    return models.ForeignKey(
        to, models.DO_NOTHING, null=null, db_constraint=False, db_index=False, related_name="+"
    )


class Candidate(models.Model):
    """An image that the last plan offers, with its tickets. Leasing reads only these, however large the synset is."""

    part = models.ForeignKey(CollectionSynset, models.CASCADE, related_name="candidates", db_index=False)
    image = unchecked_key(Image)
    purpose = models.CharField(max_length=10, choices=Purpose)
    #: The expert's label, for a check or practice.
    expected = unchecked_key(Choice, null=True)
    #: The lowest is leased first.
    place = models.IntegerField()
    #: Its tickets: how many more votes it may get before a run has weighed them.
    room = models.IntegerField()
    #: Whether somebody has voted on it, or is about to.
    voted = models.BooleanField()
    #: The budget may not cover every ticket, or another collection wants the image too. So a lease must count.
    guarded = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["part", "image"], name="one_candidate")]
        indexes = [
            models.Index(fields=["part", "purpose", "place"], name="candidates_in_order"),
            models.Index(
                fields=["part", "purpose", "place"],
                condition=models.Q(voted=True, room__gt=0),
                name="candidates_to_meet_on",
            ),
        ]

    def __str__(self) -> str:
        return f"candidate {self.pk}"


class ErrorReading(models.Model):
    """A point on the curve of a collection's estimated error."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="readings")
    votes = models.PositiveIntegerField()
    error = models.FloatField()

    def __str__(self) -> str:
        return f"{self.error:.1%} at {self.votes:,} votes"
