"""Keeping track of which features and predictions each synset has, and acting on a change."""

from typing import Any

from crowdweb.features.models import Coverage
from crowdweb.synsets.models import Synset


def note(synset: Synset, record: dict[str, Any]) -> None:
    """For a run to call with the record that it loaded, since new votes can bring images that have features."""
    if record and not Coverage.objects.filter(synset=synset, record=record).exists():
        Coverage.objects.update_or_create(synset=synset, defaults={"record": record})
