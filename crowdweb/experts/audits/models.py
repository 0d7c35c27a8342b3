from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from crowdweb.accounts.projects.models import Project
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image, Synset

#: What (majority vote, the method) say in each cell. `Sample.cell` and `Audit.cells` use this order.
CELLS = ((False, False), (False, True), (True, False), (True, True))


class Finding(models.TextChoices):
    """An expert's answer, as it bears on the audited choice."""

    POSITIVE = "positive"
    AMBIGUOUS = "ambiguous"
    NEGATIVE = "negative"
    UNSEEN = "unseen", "can't be seen"


class AuditQuerySet(models.QuerySet["Audit"]):
    def whole(self) -> Self:
        """With all that a page or route reads."""
        return self.filter(synset__snapshot__isnull=False).select_related(
            "synset__project", "synset__snapshot__arrays", "run__arrays", "run__snapshot__arrays"
        )


class Audit(models.Model):
    """One run against majority vote, on one choice. It keeps its own cells and marks, so nothing that happens
    to the synset later changes what it measured."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="audits")
    run = models.ForeignKey(Run, models.RESTRICT, related_name="audits")
    #: The choice that counts as positive: its place among the run's choices.
    choice = models.PositiveSmallIntegerField()
    #: The most images to judge in each cell.
    sample_size = models.PositiveIntegerField()
    #: Fixes each cell's random order, from which stand-ins are drawn too.
    seed = models.PositiveBigIntegerField()
    #: For each of `CELLS`: {"images", "known": [positive, 0, negative] among those whose label the run saw}.
    cells = models.JSONField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    objects = AuditQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Audit of {self.run}"

    def get_absolute_url(self) -> str:
        return reverse("audit", args=[self.pk])

    @property
    def project(self) -> Project:
        return self.synset.project

    @property
    def choice_name(self) -> str:
        return self.run.seen.choice_names[self.choice]


class Sample(models.Model):
    """An image that was drawn. They are shown in the order of their ids, which is shuffled across cells."""

    audit = models.ForeignKey(Audit, models.CASCADE, related_name="samples", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    cell = models.PositiveSmallIntegerField()
    #: What its judgements add up to; empty while it has none.
    finding = models.CharField(max_length=10, choices=Finding, blank=True)
    #: A stand-in that was judged, and is not needed after all. It stays out, as the sample's size is fixed.
    spare = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["audit", "image"], name="one_sample")]

    def __str__(self) -> str:
        return self.image.key


class Judgement(models.Model):
    """One expert's latest word on a sampled image."""

    sample = models.ForeignKey(Sample, models.CASCADE, related_name="judgements", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    #: An `Answer.value`, for the screen to show again.
    answer = models.CharField(max_length=20)
    finding = models.CharField(max_length=10, choices=Finding)
    #: When it was given. An answer that waited on its way gives way to a newer one.
    given = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sample", "user"], name="one_judgement")]

    def __str__(self) -> str:
        return self.get_finding_display()
