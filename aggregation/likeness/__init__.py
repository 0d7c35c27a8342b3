"""Which images are alike, by their features. No step compares every image with every other."""
