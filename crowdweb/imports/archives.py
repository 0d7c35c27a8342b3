from aggregation.pixels.archives import Contents, Entry, is_picture, opened

__all__ = ["Contents", "Entry", "is_picture", "opened"]
