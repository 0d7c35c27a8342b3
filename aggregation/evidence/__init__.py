"""What is known of images besides their votes: features, and a model's predictions."""

from aggregation.evidence.features import read_features, write_features
from aggregation.evidence.predictions import read_predictions
from aggregation.evidence.vectors import Vectors

__all__ = ["Vectors", "read_features", "read_predictions", "write_features"]
