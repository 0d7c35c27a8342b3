"""Final labels on their way out: downloads, releases that never change, and training sets."""
