"""Final labels on their way out: pages of them, downloads, and releases that never change."""
