from django.db import models

from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset


class Round(models.Model):
    """A round after the first, with the run against which its effect is measured, so that it is kept."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="rounds", db_index=False)
    number = models.PositiveSmallIntegerField()
    baseline = models.ForeignKey(Run, models.RESTRICT, related_name="rounds")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "number"], name="one_round")]

    def __str__(self) -> str:
        return f"round {self.number}"
