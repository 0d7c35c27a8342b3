from django.db import models

from crowdweb.synsets.models.arrays import Arrays
from crowdweb.synsets.models.images import ImageSet


class Metadata(models.Model):
    """What one import said about some images of one set. It shows while its source is live.

    Its arrays are `index`, which finds an image's row, and the text of each column under its place in `columns`.
    """

    source = models.ForeignKey("votes.VoteSource", models.CASCADE, related_name="metadata")
    image_set = models.ForeignKey(ImageSet, models.CASCADE, related_name="metadata")
    columns = models.JSONField()
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return ", ".join(self.columns)
