"""The people in the crowd: how each did, and leaving one out."""
