from crowdweb.synsets.models.arrays import Arrays, Block
from crowdweb.synsets.models.images import AddedImage, Image, ImageSet, Picture
from crowdweb.synsets.models.keyed import key_digest
from crowdweb.synsets.models.metadata import Metadata
from crowdweb.synsets.models.snapshot import Snapshot
from crowdweb.synsets.models.synsets import Choice, Synset
from crowdweb.synsets.models.workers import Worker

__all__ = [
    "AddedImage",
    "Arrays",
    "Block",
    "Choice",
    "Image",
    "ImageSet",
    "Metadata",
    "Picture",
    "Snapshot",
    "Synset",
    "Worker",
    "key_digest",
]
