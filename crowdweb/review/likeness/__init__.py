"""Reviewing pictures by how alike they look."""
