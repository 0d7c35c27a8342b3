"""A synset's data: images, workers, snapshots of the votes that count, and expert labels."""
