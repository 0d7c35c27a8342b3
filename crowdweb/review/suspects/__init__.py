"""Checking a labelled data set: what is likely wrong in it. Its labels are reviewed in the queue of doubts."""
