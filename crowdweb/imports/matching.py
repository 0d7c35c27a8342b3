from aggregation.matching import EXTENSION, File, Match, Name, match

__all__ = ["EXTENSION", "File", "Match", "Name", "match"]
