"""What a worker is told of a synset, in numbered versions, and what their answers mean by those."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from django.db import transaction
from django.db.models import Count

from aggregation import InputError
from aggregation.choices import fold, is_pair
from aggregation.readers import quoted
from aggregation.tags import spell_tags, split_tags
from aggregation.votes import Ints
from crowdweb.accounts.projects.models import Project
from crowdweb.collecting.models import Briefing, Collection, CollectionSynset
from crowdweb.core import sql
from crowdweb.experts.answers import options_for
from crowdweb.runs.refreshing.models import Backlog
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import Tags, choice_ids
from crowdweb.votes import ledger

GRID = 9


class Question:
    """One synset as a collection asks it now. Requests share it."""

    def __init__(self, part_id: int) -> None:
        related = "collection", "synset__snapshot__arrays", "synset__project"
        self.part = part = CollectionSynset.objects.select_related(*related).get(pk=part_id)
        self.synset, self.choice_index = part.synset, part.synset.current.choice_index
        self.told = content(part.collection, self.synset, part.instructions, part.example_labels())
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

    def choice(self, label: str | None, labels: Sequence[str] | None, read: str) -> tuple[int, int]:
        """An answer's choice, by the names in the version that the worker `read`, and that version's number."""
        label = label or ""
        if self.tags:
            version = next(self._versions(read))
            ticked = split_tags(label) if labels is None else labels
            return _tags_choice(self.tags, version, ticked), version.number
        if labels is not None:
            raise InputError("This question takes one of its choices. Send label in place of labels.")
        for version in self._versions(read):
            options = version.content["options"]
            found = next((one["id"] for one in options if one["label"] == label), None)
            found = found or next((one["id"] for one in options if fold(one["label"]) == fold(label)), None)
            if found in self.split:  # The vote would not count, and they would never be asked again.
                raise InputError(
                    f"{quoted(label)} has been split into new choices. Answer with one of those."
                )
            if found:
                return found, version.number
        names = ", ".join(map(quoted, self.choice_names[:10])) + ", …" * (len(self.choice_names) > 10)
        raise InputError(f"{quoted(label)} is not one of the choices: {names}.")

    def _versions(self, read: str) -> Iterator[Briefing]:
        if read != self.briefing.digest:
            yield from self.synset.briefings.filter(digest=read)
        yield self.briefing
        yield from self.synset.briefings.order_by("-pk")[:5]

    def passes(self, choice: int, expected: int) -> bool | None:
        """Whether an answer to a check is right. None if either choice has been set aside since.

        Few give an expert's very tags. So it is enough to tick a greater share of those than of the others, which no
        way of guessing does more than half the time.
        """
        if self.tags:
            ticked, true = set(self.tags.names_in(choice)), set(self.tags.names_in(expected))
            others = len(self.tags.synsets) - len(true)
            return ticked == true or len(ticked & true) * others > len(ticked - true) * len(true)
        places = self.choice_index.get(choice), self.choice_index.get(expected)
        return None if None in places else places[0] == places[1]

    @cached_property
    def _image_ids(self) -> Ints:
        return self.synset.current.arrays.read("image_index")["id"].copy()

    def has(self, image: int) -> bool:
        place = self._image_ids.searchsorted(image)
        return bool(place < len(self._image_ids) and self._image_ids[place] == image)


def _tags_choice(tags: Tags, version: Briefing, ticked: Sequence[str]) -> int:
    """A tag that was added since the worker read their version was not shown, and so gets no vote."""
    places = {tag.pk: place for place, tag in enumerate(tags.synsets)}
    shown = {one["label"]: places[one["id"]] for one in version.content["options"] if one["id"] in places}
    given = {shown[name] for name in ticked if name in shown}
    given.update(tags.named(name for name in ticked if name not in shown))
    text = tags.text(given, given.union(shown.values()))
    return choice_ids(version.synset_id, [text]).ids[text]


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


def content(collection: Collection, synset: Synset, text: str, examples: Mapping[int, int]) -> dict[str, Any]:
    """All that a worker must read again when it changes. `examples` maps images to choices, by id."""
    names, place = synset.current.choice_names, synset.current.choice_index
    if synset.has_tags:
        tags = Tags(synset)
        named = [(image, tags.describe(tags.text_of(choice))) for image, choice in examples.items()]
    else:
        in_order = sorted((place[choice], image) for image, choice in examples.items() if choice in place)
        named = [(image, names[index]) for index, image in in_order]
    orders = (names, names[::-1]) if collection.grid and len(names) == 2 else ()
    return {
        "name": synset.name,
        "definition": synset.definition,
        "instructions": text,
        "options": [
            {"id": int(one.value), "label": one.label, "key": one.key, "definition": one.definition}
            for one in options_for(synset)
            if one.value.isdigit()
        ],
        "examples": [{"image": image, "label": label} for image, label in named],
        "grid": next(({"size": GRID, "yes": yes, "no": no} for no, yes in orders if is_pair(no, yes)), None),
        **({"tags": True} if synset.has_tags else {}),
    }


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


def instructions_of(project: Project) -> Iterator[dict[str, Any]]:
    """For a data card: each version under which somebody voted, by synset and then oldest first."""
    briefed = project.synsets.filter(snapshot__isnull=False, briefings__isnull=False)
    for synset in briefed.distinct().order_by("pk"):
        votes = dict(ledger.visible(synset).values_list("instructions").annotate(Count("pk")))
        for version in synset.briefings.filter(number__in=votes).order_by("number"):
            told = version.content
            yield {
                "synset": synset.name,
                "version": version.number,
                "text": told["instructions"],
                "definition": told["definition"],
                "choices": [
                    {"name": one["label"], "definition": one["definition"]} for one in told["options"]
                ],
                "created": version.created,
                "votes": votes[version.number],
            }
