"""What a worker is told of a synset, in numbered versions, and what they are told at the end."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import urlencode

from django.db import transaction
from django.db.models import Count

from aggregation.choices import is_pair
from aggregation.tags import spell_tags
from aggregation.votes import Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting.models import Briefing, Collection, CollectionSynset
from crowdweb.collecting.workers.models import Participant, Stop
from crowdweb.core import sql
from crowdweb.experts import experts
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import NONE_OF_THESE, Tags
from crowdweb.votes import ledger

GRID = 9
_PROLIFIC = "https://app.prolific.com/submissions/complete"


class Question:
    """One synset as a collection asks it now. Requests share it."""

    def __init__(self, part_id: int) -> None:
        parts = CollectionSynset.objects.select_related(
            "collection", "synset__snapshot__arrays", "synset__project"
        )
        self.part = part = parts.get(pk=part_id)
        self.synset, self.choice_index = part.synset, part.synset.current.choice_index
        examples = dict(part.examples.order_by("pk").values_list("image", "choice"))
        self.told = content(part.collection, self.synset, part.instructions, examples)
        self.tags = Tags(self.synset) if self.synset.has_tags else None
        #: The ids of choices that narrower ones have replaced.
        self.split = set(self.synset.choices.filter(split=True).values_list("pk", flat=True))
        self.stored = False

    def store(self) -> None:
        """Find its version, or add it. Until that is committed, each request must look again."""
        versions = self.synset.briefings
        self.briefing, _ = versions.get_or_create(
            digest=_digest(self.told), defaults={"content": self.told, "number": lambda: versions.count() + 1}
        )
        transaction.on_commit(lambda: setattr(self, "stored", True))

    @property
    def choice_names(self) -> list[str]:
        return self.tags.names if self.tags else self.synset.current.choice_names

    def said(self, choice: int | None) -> dict[str, Any]:
        """A choice as the routes give it: its `label`, and for tags their `labels`."""
        if self.tags:
            names = self.tags.names_in(choice or 0)
            return {"label": spell_tags(names), "labels": names}
        place = self.choice_index.get(choice or 0)
        return {"label": "" if place is None else self.synset.current.choices[place]["name"]}

    @cached_property
    def _image_ids(self) -> Ints:
        return self.synset.current.arrays.read("image_index")["id"].copy()

    def has(self, image: int) -> bool:
        place = self._image_ids.searchsorted(image)
        return bool(place < len(self._image_ids) and self._image_ids[place] == image)


def version_of(part_id: int | None) -> sql.Statement:
    """A small query that tells whether the cached `Question` still holds."""
    return (
        f"SELECT snapshot_id, name, definition, (SELECT changes FROM {Backlog._meta.db_table} WHERE synset_id = s.id) "
        f"FROM {Synset._meta.db_table} s WHERE snapshot_id IS NOT NULL "
        f"AND id = (SELECT synset_id FROM {CollectionSynset._meta.db_table} WHERE id = %s)",
        [part_id],
    )


def question(collection: Collection, part_id: int | None, found: list[Any] | None = None) -> Question | None:
    """None if its synset has gone. `found` is what `version_of` gave, if the caller has asked already."""
    found = sql.rows(*version_of(part_id)) if found is None else found
    asked = _question(part_id, collection.stamp, *found[0]) if found else None
    if asked and not asked.stored:
        asked.store()
    return asked


@lru_cache(maxsize=32)
def _question(part_id: int, *version: Any) -> Question:
    return Question(part_id)


def content(
    collection: Collection, synset: Synset, instructions: str, examples: Mapping[int, int]
) -> dict[str, Any]:
    """All that a worker must read again when it changes. `examples` maps images to choices, by id."""
    names, place = synset.current.choice_names, synset.current.choice_index
    orders = (names, names[::-1]) if collection.grid and len(names) == 2 else ()
    shown = sorted((place[choice], image) for image, choice in examples.items() if choice in place)
    told: dict[str, Any] = {
        "name": synset.name,
        "definition": synset.definition,
        "instructions": instructions,
        "options": [
            {
                "id": int(option.value),
                "label": option.label,
                "key": option.key,
                "definition": option.definition,
            }
            for option in experts.options(synset)
            if option.value.isdigit()
        ],
        "examples": [{"image": image, "label": names[index]} for index, image in shown],
        "grid": next(({"size": GRID, "yes": yes, "no": no} for no, yes in orders if is_pair(no, yes)), None),
    }
    if synset.has_tags:
        tags = Tags(synset)
        named = ((image, ", ".join(tags.names_in(choice))) for image, choice in examples.items())
        told |= {"tags": True, "examples": [{"image": i, "label": n or NONE_OF_THESE} for i, n in named]}
    return told


def shown(synset: Synset, told: dict[str, Any], address: Callable[[Image], str]) -> dict[str, Any]:
    """`content` as a page gets it."""
    images = synset.images_by_id(example["image"] for example in told["examples"]) if told["examples"] else {}
    examples = [
        {"picture": address(images[one["image"]]), "label": one["label"]}
        for one in told["examples"]
        if one["image"] in images
    ]
    return told | {"version": _digest(told), "examples": examples}


def _digest(told: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(told, sort_keys=True).encode()).hexdigest()[:12]


def instructions_of(project: Project) -> list[dict[str, Any]]:
    """For a data card: each version under which somebody voted, by synset and then oldest first."""
    versions = Briefing.objects.filter(synset__project=project, synset__snapshot__isnull=False)
    found, votes = [], {}
    for version in versions.select_related("synset").order_by("synset", "number"):
        if version.synset_id not in votes:
            cast = ledger.visible(version.synset).values_list("instructions").annotate(Count("pk"))
            votes[version.synset_id] = dict(cast)
        if count := votes[version.synset_id].get(version.number):
            told = version.content
            found.append(
                {
                    "synset": version.synset.name,
                    "version": version.number,
                    "text": told["instructions"],
                    "definition": told["definition"],
                    "choices": [
                        {"name": one["label"], "definition": one["definition"]} for one in told["options"]
                    ],
                    "created": version.created,
                    "votes": count,
                }
            )
    return found


def farewell(collection: Collection, participant: Participant | None) -> dict[str, Any]:
    """Whoever was given a task gets the code, however few there were, unless they are blocked."""
    told = {"completion_code": "", "return_url": "", "receipt": "", "withdrawn": collection.withdrawn}
    if participant is None or not participant.receipt:
        return told
    if participant.stopped != Stop.BLOCKED:
        code, address = collection.completion_code, collection.return_url
        if code and not address and (participant.study or participant.session):
            address = f"{_PROLIFIC}?{urlencode({'cc': code})}"
        told |= {"completion_code": code, "return_url": address}
    return told | {"receipt": participant.receipt}
