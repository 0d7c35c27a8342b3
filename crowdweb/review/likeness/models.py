from django.db import models

from crowdweb.synsets.models import Arrays, Synset

#: Places on the map are whole numbers below this.
SCALE = 2**16


class Likeness(models.Model):
    """How the images of a synset that have features lie among each other. It holds nothing of their labels.

    The arrays:

    - `places`: id, x, y; `index`, for finding an image's row
    - `neighbours`: for each row the `ids` of the nearest images, and whether each is a `copy`
    - `duplicates`: group (from 1, the largest first) and id, in that order
    - `outliers`: ids, the furthest from all others first
    """

    synset = models.OneToOneField(Synset, models.CASCADE, related_name="likeness")
    arrays = models.OneToOneField(Arrays, models.CASCADE, related_name="+")
    #: Of the features, as in the synset's `Coverage`.
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"Map of {self.synset}"
