"""Turn crowd votes into labels. The names below are the whole public interface.

>>> from aggregation import aggregate, read_votes
>>> result = aggregate(read_votes("batch_results.csv"), expert={"img1.jpg": "yes"})  # doctest: +SKIP
>>> result.labels["img1.jpg"]  # doctest: +SKIP
'yes'
"""

from aggregation._version import __version__
from aggregation.errors import InputError
from aggregation.interface import aggregate, aggregate_tags, key_images, next_votes
from aggregation.methods import Result
from aggregation.pixels import embed
from aggregation.readers import read_votes
from aggregation.votes import Votes

__all__ = [
    "InputError",
    "Result",
    "Votes",
    "__version__",
    "aggregate",
    "aggregate_tags",
    "embed",
    "key_images",
    "next_votes",
    "read_votes",
]
