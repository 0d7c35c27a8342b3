"""Deleting votes in the caller's transaction, whatever their sources."""

from collections.abc import Iterable

from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.votes.models import Vote


def delete_votes(synset: Synset, image_ids: Iterable[int] | None = None) -> None:
    """Inside a transaction: a synset's votes on these images, or on all. The caller has the synset counted again."""
    votes = Vote.objects.filter(synset=synset)
    (votes if image_ids is None else votes.filter(image__in=bulk.among(image_ids))).delete()


def drop_repeats(vote_ids: Iterable[int]) -> None:
    """Votes of a pending source that other sources hold already. No count has seen them."""
    Vote.objects.filter(pk__in=bulk.among(vote_ids)).delete()
