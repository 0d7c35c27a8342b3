from crowdweb.synsets.models.arrays import Arrays, Block
from crowdweb.synsets.models.experts import ExpertLabel, Mark, Source, Verdict
from crowdweb.synsets.models.snapshot import Snapshot
from crowdweb.synsets.models.things import Choice, Image, Picture, Synset, Worker, key_digest

__all__ = [
    "Arrays",
    "Block",
    "Choice",
    "ExpertLabel",
    "Image",
    "Mark",
    "Picture",
    "Snapshot",
    "Source",
    "Synset",
    "Verdict",
    "Worker",
    "key_digest",
]
