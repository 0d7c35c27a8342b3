"""Routes for labels, releases, and deleting a project."""
