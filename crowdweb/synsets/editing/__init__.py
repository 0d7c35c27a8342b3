"""Making and deleting synsets, and adding and removing their images."""
