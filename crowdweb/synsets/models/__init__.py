from crowdweb.synsets.models.arrays import Arrays, Block
from crowdweb.synsets.models.images import AddedImage, Image, ImageSet, Metadata, Picture
from crowdweb.synsets.models.keyed import Worker, key_digest
from crowdweb.synsets.models.snapshot import Snapshot
from crowdweb.synsets.models.synsets import Choice, Synset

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
