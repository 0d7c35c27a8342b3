"""What a worker is told of a synset, and at the end. The preview shows the same."""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlencode

from crowdweb.collecting.leasing import GRID, yes_and_no
from crowdweb.collecting.models import Collection, Participant, Stop
from crowdweb.experts import experts
from crowdweb.synsets.models import Image, Synset

_PROLIFIC = "https://app.prolific.com/submissions/complete"


def version(collection: Collection, synset: Synset, instructions: str) -> str:
    """Changes with all that a worker must read again. Thousands of choices are too many to send each time."""
    told = [synset.pk, synset.definition, instructions, synset.current.choice_names, collection.grid]
    return hashlib.sha256(json.dumps(told).encode()).hexdigest()[:12]


def briefing(
    collection: Collection,
    synset: Synset,
    instructions: str,
    examples: Iterable[tuple[int, int]],
    address: Callable[[Image], str],
) -> dict[str, Any]:
    """`examples` are the ids of images and their choices."""
    snapshot, chosen = synset.current, dict(examples)
    images, place = synset.images_by_id(chosen), snapshot.choice_index
    pair = yes_and_no(synset)
    return {
        "version": version(collection, synset, instructions),
        "name": synset.name,
        "definition": synset.definition,
        "instructions": instructions,
        "options": [
            {"label": option.label, "key": option.key, "definition": option.definition}
            for option in experts.options(synset)
            if option.value.isdigit()
        ],
        "examples": [
            {"picture": address(images[image]), "label": snapshot.choice_names[place[choice]]}
            for image, choice in sorted(chosen.items(), key=lambda example: place.get(example[1], 0))
            if choice in place and image in images
        ],
        "grid": {"size": GRID, "yes": pair[0], "no": pair[1]} if collection.grid and pair else None,
    }


def farewell(participant: Participant) -> dict[str, str]:
    """All but the blocked get the code, however little was left for them to do."""
    collection = participant.collection
    if participant.stopped == Stop.BLOCKED:
        return {"completion_code": "", "return_url": ""}
    code, address = collection.completion_code, collection.return_url
    if code and not address and (participant.study or participant.session):
        address = f"{_PROLIFIC}?{urlencode({'cc': code})}"
    return {"completion_code": code, "return_url": address}
