from crowdweb.synsets.models.arrays import Arrays, Block
from crowdweb.synsets.models.experts import ExpertLabel, Mark, Source, Verdict
from crowdweb.synsets.models.images import Image, Picture, SynsetImage
from crowdweb.synsets.models.keyed import key_digest
from crowdweb.synsets.models.snapshot import Snapshot
from crowdweb.synsets.models.synsets import Choice, Synset
from crowdweb.synsets.models.workers import Worker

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
    "SynsetImage",
    "Verdict",
    "Worker",
    "key_digest",
]
