"""Blind random samples that measure how good a run is."""
