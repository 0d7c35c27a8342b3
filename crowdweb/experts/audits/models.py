from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Count, Exists, OuterRef, Q
from django.urls import reverse

from crowdweb.accounts.projects.models import Project
from crowdweb.experts.models import Mark, SampledImage
from crowdweb.releases.models import Release
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Arrays, Synset


class AuditQuerySet(models.QuerySet["Audit"]):
    def whole(self) -> Self:
        """With all that a page or route reads."""
        visible = Q(synset__snapshot__isnull=False) | Q(release__frozen__isnull=False)
        related = ("project", "arrays", "release", "synset__snapshot", "run__snapshot")
        return self.filter(visible).select_related(*related).defer("release__card")

    def finished(self) -> Self:
        """Those with a rate to quote, the largest first and then the latest. Never the most flattering first."""
        waiting = SampledImage.objects.filter(audit=OuterRef("pk"), finding="")
        judged = Count("sample", filter=Q(sample__spare=False) & ~Q(sample__finding=Mark.UNSEEN))
        done = self.filter(~Exists(waiting)).alias(judged=judged).filter(judged__gt=0)
        return done.order_by("-judged", "-pk")


class Audit(models.Model):
    """A measurement of a synset's run or of a release. Nothing that happens to a synset later changes it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    release = models.ForeignKey(Release, models.CASCADE, null=True, related_name="audits")
    synset = models.ForeignKey(Synset, models.CASCADE, null=True, related_name="audits")
    run = models.ForeignKey(Run, models.RESTRICT, null=True, related_name="audits")
    #: Set if one choice counts as yes: its place in the run, or 1 in a release, where each synset has its own.
    choice = models.PositiveSmallIntegerField(null=True)
    sample_size = models.PositiveIntegerField()
    #: For each stratum: {"size": its labels, "planned": how many of them to judge, "cell": as in `Draw`}.
    strata = models.JSONField()
    #: For each of `CELLS`: {"images", "known": [positive, 0, negative] among those with an expert's label}.
    #: Empty where the sample was not drawn by cell.
    cells = models.JSONField()
    #: Under each stratum's number, the start of its random order: part (an id, or 0), row.
    arrays = models.OneToOneField(Arrays, models.RESTRICT, related_name="+")
    #: How many wrong labels their own probabilities expect.
    doubt = models.FloatField()
    #: Its id in the API, if it is a release's from when those were numbered apart.
    former_id = models.PositiveBigIntegerField(null=True, unique=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    created = models.DateTimeField(auto_now_add=True)

    objects = AuditQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Audit of the release {self.release}" if self.release else f"Audit of {self.run}"

    def get_absolute_url(self) -> str:
        return reverse("audit", args=[self.pk])

    @property
    def audited_run(self) -> Run:
        if self.run is None:
            raise Run.DoesNotExist("A release's audit has no run.")
        return self.run
