"""Training sets: a release's pictures in a folder for each split and class."""
