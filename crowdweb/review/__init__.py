"""Judging the result: disagreements, doubts, workers, likeness, and the overviews."""
