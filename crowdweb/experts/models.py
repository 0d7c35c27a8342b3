"""What experts are asked, what they said, and what that adds up to."""

from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from crowdweb.synsets.models import Choice, Image, Picture, Synset


class LabelPurpose(models.TextChoices):
    """What a label was given for."""

    KEY = "key", "key image"
    REVIEW = "review", "review"
    #: Corrects the final label but trains nothing, or the next run would grade itself.
    AUDIT = "audit", "audit"
    IMPORT = "import", "import"
    #: A run's suggestion, taken with many others. Nobody looked at the picture.
    ACCEPTED = "accepted", "accepted suggestion"


class Mark(models.TextChoices):
    LABELLED = "labelled"
    AMBIGUOUS = "ambiguous"
    UNSEEN = "unseen", "can't be seen"
    NO_CHOICE = "no-choice", "fits no choice"
    #: Only in an expert label: its author takes back what they said.
    CLEARED = "cleared"
    #: Only in a verdict: experts disagree.
    DISPUTED = "disputed"


#: An expert looked at the image, and gave it none of the choices.
UNDECIDED = (Mark.AMBIGUOUS, Mark.UNSEEN, Mark.NO_CHOICE)


class SampledImage(models.Model):
    """An image put before experts: a synset's key image, or one of an audit's sample.

    Stored, so that a sample holds still while it is judged. They are shown in the order of their ids.
    """

    #: None for a release's image, which may be gone.
    image = models.ForeignKey(Image, models.CASCADE, null=True, related_name="+")

    # Of a key image.
    synset = models.ForeignKey(Synset, models.CASCADE, null=True, related_name="key_images", db_index=False)
    round = models.PositiveSmallIntegerField(default=1)
    #: The ambiguous or unseen key image that this one stands in for.
    replaces = models.OneToOneField("self", models.SET_NULL, null=True, related_name="replacement")

    # Of an audit's. Choices go by their value: see `audits.questions`.
    audit = models.ForeignKey("experts.Audit", models.CASCADE, null=True, related_name="sample")
    stratum = models.PositiveSmallIntegerField(default=0)
    #: Where it is in the release's part, or else in the run.
    part = models.ForeignKey("releases.Part", models.CASCADE, null=True, related_name="+")
    row = models.PositiveIntegerField(default=0)
    #: The audited label, the majority's, and the choice that counts as yes, if one does.
    label = models.CharField(max_length=20, blank=True)
    majority = models.CharField(max_length=20, blank=True)
    positive = models.CharField(max_length=20, blank=True)
    #: What its marks add up to: a choice, `ambiguous` or `unseen`. Empty while it has none.
    finding = models.CharField(max_length=20, blank=True)
    #: A stand-in that was judged, and is not needed after all. It stays out, as the sample's size is fixed.
    spare = models.BooleanField(default=False)
    #: With the next two, a release's image as it was released.
    key = models.TextField(blank=True)
    location = models.TextField(blank=True)
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "image"], name="one_key_image")]

    def __str__(self) -> str:
        return self.shown.key

    @property
    def shown(self) -> Image:
        return self.image or Image(key=self.key, location=self.location, picture_id=self.picture_id)


class Round(models.Model):
    """A round after the first, with the run against which its effect is measured, so that it is kept."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="rounds", db_index=False)
    number = models.PositiveSmallIntegerField()
    baseline = models.ForeignKey("runs.Run", models.RESTRICT, related_name="rounds")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "number"], name="one_round")]

    def __str__(self) -> str:
        return f"round {self.number}"


def keep_corrections(collector: Any, field: Any, marks: Any, using: str) -> None:
    """When an audit is deleted, those of its marks that are part of a synset's history stay."""
    models.CASCADE(collector, field, marks.filter(synset=None), using)
    models.SET_NULL(collector, field, marks.exclude(synset=None), using)


class ExpertLabel(models.Model):
    """One thing that one expert said about an image. A synset's rows are only added, or marked undone."""

    #: Both None for an audit's mark that changes none of today's labels, as when the synset is gone.
    synset = models.ForeignKey(
        Synset, models.CASCADE, null=True, related_name="expert_labels", db_index=False
    )
    image = models.ForeignKey(Image, models.CASCADE, null=True, related_name="expert_labels")
    #: None for a table that a command imported.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    source = models.CharField(max_length=10, choices=LabelPurpose)
    mark = models.CharField(max_length=10, choices=Mark)
    choice = models.ForeignKey(Choice, models.CASCADE, null=True, related_name="expert_labels")
    note = models.TextField(blank=True)
    #: It ends a dispute: what anybody said before no longer counts.
    settles = models.BooleanField(default=False)
    #: Shared by the labels of one click or request, which are undone together.
    action = models.UUIDField(db_index=True)
    created = models.DateTimeField(default=timezone.now)
    undone = models.DateTimeField(null=True)
    #: Set while it is its author's latest mark in an audit. There it counts as `answer`, even once undone.
    drawn = models.ForeignKey(SampledImage, keep_corrections, null=True, related_name="marks")
    answer = models.CharField(max_length=20, blank=True)

    class Meta:
        indexes = [models.Index(fields=["synset", "image"], name="expert_labels_of_image")]

    def __str__(self) -> str:
        return self.choice.name if self.choice else self.get_mark_display()

    @property
    def spelled(self) -> str:
        """As the API takes and gives it."""
        return self.choice.name if self.choice else self.mark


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
