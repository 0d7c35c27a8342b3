"""Deleting votes with what they are about, whatever their sources."""

from collections.abc import Iterable

from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes.models import Vote


def delete_votes(synset: Synset, image_ids: Iterable[int] | None = None) -> None:
    """Inside a transaction: a synset's votes on these images, or on all. The caller has the synset counted again."""
    votes = Vote.objects.filter(synset=synset)
    (votes if image_ids is None else votes.filter(image__in=bulk.among(image_ids))).delete()
