"""Making and deleting synsets, and removing their images, their pictures or their project."""
