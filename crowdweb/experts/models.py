"""What experts said, and what that adds up to."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from crowdweb.synsets.models import Choice, Image, Synset


class Source(models.TextChoices):
    KEY = "key", "key image"
    REVIEW = "review", "review"
    #: Corrects the final label but trains nothing, or the next run would grade itself.
    AUDIT = "audit", "audit"
    IMPORT = "import", "import"


class Mark(models.TextChoices):
    LABELLED = "labelled"
    AMBIGUOUS = "ambiguous"
    UNSEEN = "unseen", "can't be seen"
    #: Only in an expert label: its author takes back what they said.
    CLEARED = "cleared"
    #: Only in a verdict: experts disagree.
    DISPUTED = "disputed"


class ExpertLabel(models.Model):
    """One thing that one expert said about an image. Rows are only added, or marked undone."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="expert_labels", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="expert_labels")
    #: None for a table that a command imported.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    source = models.CharField(max_length=10, choices=Source)
    mark = models.CharField(max_length=10, choices=Mark)
    choice = models.ForeignKey(Choice, models.CASCADE, null=True, related_name="expert_labels")
    note = models.TextField(blank=True)
    #: It ends a dispute: what anybody said before no longer counts.
    settles = models.BooleanField(default=False)
    #: Shared by the labels of one click or request, which are undone together.
    action = models.UUIDField(db_index=True)
    created = models.DateTimeField(default=timezone.now)
    undone = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["synset", "image"], name="expert_labels_of_image")]

    def __str__(self) -> str:
        return self.choice.name if self.choice else self.get_mark_display()


class Verdict(models.Model):
    """Where an image's expert labels stand now. Derived from them, in the same transaction."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="verdicts", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    mark = models.CharField(max_length=10, choices=Mark)
    choice = models.ForeignKey(Choice, models.CASCADE, null=True, related_name="+")
    #: Whether runs learn from it.
    trains = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "image"], name="one_verdict")]

    def __str__(self) -> str:
        return self.choice.name if self.choice else self.get_mark_display()
