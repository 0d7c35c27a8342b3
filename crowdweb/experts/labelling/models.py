from django.db import models

from crowdweb.runs.models import Run
from crowdweb.synsets.models import Image, Synset


class KeyImage(models.Model):
    """Stored, so that the set holds still while it is labelled. They are shown in the order of their ids."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="key_images", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    round = models.PositiveSmallIntegerField(default=1)
    #: The ambiguous or unseen key image that this one stands in for.
    replaces = models.OneToOneField("self", models.SET_NULL, null=True, related_name="replacement")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "image"], name="one_key_image")]

    def __str__(self) -> str:
        return self.image.key


class Round(models.Model):
    """A round after the first, with the run against which its effect is measured, so that it is kept."""

    synset = models.ForeignKey(Synset, models.CASCADE, related_name="rounds", db_index=False)
    number = models.PositiveSmallIntegerField()
    baseline = models.ForeignKey(Run, models.RESTRICT, related_name="rounds")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["synset", "number"], name="one_round")]

    def __str__(self) -> str:
        return f"round {self.number}"
