"""Aggregation runs, and the final labels that come from them."""
