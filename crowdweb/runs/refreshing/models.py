from django.db import models

from crowdweb.core.jobs.models import Job
from crowdweb.synsets.models import Synset


class Cause(models.IntegerChoices):
    """Why a synset is to be refreshed. Of several that wait together, the highest decides what follows."""

    NONE = 0
    LIVE_VOTES = 1
    IMPORT = 2
    #: Imported expert labels, which call for a run even where the votes stay the same.
    LABELS = 3
    #: Of images or choices, by someone who waits at a screen.
    EDIT = 4
    EXCLUSION = 5


class Backlog(models.Model):
    """What has yet to reach a synset's revision, and the job that sees to it.

    A row of its own, so that a vote never waits for the synset's lock. Whoever needs both takes that one first.
    """

    synset = models.OneToOneField(Synset, models.CASCADE, primary_key=True, related_name="backlog")
    #: Raised in the transaction of every change that a count would see, but for a collection's new vote.
    changes = models.PositiveBigIntegerField(default=0)
    #: What `changes` was when the current snapshot's count began.
    counted = models.PositiveBigIntegerField(default=0)
    #: Raised whenever a count is published. One that began before that is overtaken, and must be redone.
    generation = models.PositiveBigIntegerField(default=0)
    #: Reason → how many votes the last count left out.
    left_out = models.JSONField(default=dict)
    #: How long the last count took.
    seconds = models.FloatField(default=0)

    cause = models.PositiveSmallIntegerField(choices=Cause, default=Cause.NONE)
    #: The snapshot is newer than the key images.
    redraw = models.BooleanField(default=False)
    #: The refresh that was queued last.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    #: The ids of snapshots that only live votes called for, oldest first. They are pruned early.
    interim = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"{self.counted} of {self.changes} changes"
