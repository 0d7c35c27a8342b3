"""Where files are kept. Both storages fail with `OSError`, and leave no part of a file behind."""
