"""Routes for labels and releases."""
