"""An import's pictures: which images they are for, storing them, and linking the two."""
