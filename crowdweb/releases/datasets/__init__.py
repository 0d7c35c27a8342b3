"""Training sets: a release's pictures in splits and class folders, with metadata, a card and Croissant."""
