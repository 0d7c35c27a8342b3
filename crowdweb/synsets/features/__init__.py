"""Stored features and predictions, and the job that makes them."""
