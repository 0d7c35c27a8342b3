"""Which images are alike, by their features. No step compares every image with every other."""

from aggregation.likeness.layout import places
from aggregation.likeness.neighbours import Points, Stored, nearest, squared_distances, standardised
from aggregation.likeness.oddities import copies, duplicates, groups, outliers
