"""Pictures into features. This is the only place that imports torch, and only when a model is loaded."""

from aggregation.pixels.embedding import embed

__all__ = ["embed"]
