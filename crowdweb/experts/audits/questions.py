"""What an audit asks of each synset's images, and how the answers lead to today's choices.

A choice's *value* is its id in the audited run, or its place in the audited release. With tags, a label is an
image's whole set of them, and its value is the id of its choice, as an answer that was shown just the audited tags.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aggregation.choices import fold
from aggregation.tags import split_tags
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.models import Mark
from crowdweb.releases.models import Part
from crowdweb.synsets.models import Choice, Synset
from crowdweb.synsets.tags.answers import Tags, choice_ids, texts_of

MARKS = (Mark.AMBIGUOUS.value, Mark.UNSEEN.value, Mark.CLEARED.value)


class Offer(NamedTuple):
    """A choice that a judge can give."""

    name: str
    #: The value that it has in the audit's figures.
    counts_as: str
    #: The id of the choice that it gives the image today, if that is still there.
    today: int | None = None
    definition: str = ""


@dataclass
class Question:
    audit: Audit
    part: Part | None = None

    @cached_property
    def synset(self) -> Synset | None:
        """As it is today, unless it is gone."""
        synset = self.part.synset if self.part else self.audit.synset
        return synset if synset and synset.snapshot else None

    @property
    def title(self) -> str:
        return self.part.name if self.part else str(self.audit.synset)

    @property
    def key(self) -> str:
        return (self.part or self.audit.audited_run.synset).key

    @cached_property
    def names(self) -> dict[str, str]:
        """The audited choices by value. A release keeps their names, and a run's are called what they are today."""
        if self.part:
            return {str(place): name for place, name in enumerate(self.part.choices)}
        renamed = {choice["id"]: choice["name"] for choice in self._today}
        return {str(c["id"]): renamed.get(c["id"], c["name"]) for c in self.audit.audited_run.seen.choices}

    @cached_property
    def offers(self) -> dict[str, Offer]:
        """By value: the audited choices, even if merged since, and for a run those that are new."""
        today = {pk: choice["id"] for choice in self._today for pk in (choice["id"], *choice["merged"])}
        if self.part:
            described = zip(self.names, self._ids, self.part.card["labels"], strict=True)
            return {
                value: Offer(self.names[value], value, today.get(pk), label.get("definition", ""))
                for value, pk, label in described
            }
        seen, defined = (
            self.audit.audited_run.seen,
            {choice.pk: choice.definition for choice in self._choices},
        )
        offers = {
            v: Offer(name, v, today.get(int(v)), defined.get(int(v), "")) for v, name in self.names.items()
        }
        index = seen.choice_index
        for new in (choice for choice in self._today if str(choice["id"]) not in self.names):
            was = {str(seen.choices[index[pk]]["id"]) for pk in (new["id"], *new["merged"]) if pk in index}
            if len(was) < 2:  # One that joins several audited choices would not say which.
                value = str(new["id"])
                offers[value] = Offer(new["name"], next(iter(was), value), new["id"], defined[new["id"]])
        return offers

    @cached_property
    def values(self) -> dict[str, str]:
        """By folded name, today's or as it is offered. A choice wins over a mark of the same name."""
        offered = {fold(offer.name): value for value, offer in self.offers.items()}
        ids = dict(zip(self._ids, self.names, strict=True))
        renamed = {fold(choice["name"]): ids[choice["id"]] for choice in self._today if choice["id"] in ids}
        return {mark: mark for mark in MARKS} | renamed | offered

    def labels_at(self, rows: list[int]) -> tuple[list[str], list[str]]:
        """The values of the run's labels at these rows, and of the majority's."""
        run, values = self.audit.audited_run, np.array([*self.names, ""])
        majority = run.seen.arrays.take("images", rows)["majority"]
        return values[run.results.take("labels", rows)].tolist(), values[majority].tolist()

    def offer(self, value: str) -> Offer | None:
        return self.offers.get(value)

    def value_of(self, label: str) -> str | None:
        return self.values.get(fold(label))

    def from_screen(self, value: str) -> str:
        return value

    def to_screen(self, value: str) -> str:
        return value

    def name_of(self, value: str) -> str:
        if value in self.names or not value.isdigit():
            return self.names.get(value, value)
        return next((c["name"] for c in self._today if str(c["id"]) == value), "another choice")

    @property
    def _today(self) -> list[dict[str, Any]]:
        return self.synset.current.choices if self.synset else []

    @cached_property
    def _choices(self) -> list[Choice]:
        return list(self.synset.choices.all()) if self.synset else []

    @cached_property
    def _ids(self) -> list[int]:
        """Those of the audited choices."""
        if not self.part:
            return list(map(int, self.names))
        if "choice_ids" in self.part.card:
            return self.part.card["choice_ids"]
        # Releases of 1.1.0 and before hold only names: what a choice is called, or else what its votes call it.
        known = {choice.answer: choice.pk for choice in self._choices}
        known |= {fold(choice["name"]): choice["id"] for choice in self._today}
        return [known.get(fold(name), 0) for name in self.part.choices]


class TagQuestion(Question):
    @cached_property
    def tags(self) -> Tags:
        run = self.audit.audited_run
        return Tags(run.synset, run.synset.tags.filter(pk__in=run.seen.tag_ids).order_by("pk"))

    @cached_property
    def names(self) -> dict[str, str]:
        return {str(tag.pk): tag.name for tag in self.tags.synsets}

    @cached_property
    def offers(self) -> dict[str, Offer]:
        """The boxes to tick."""
        return {str(tag.pk): Offer(tag.name, "", definition=tag.definition) for tag in self.tags.synsets}

    @cached_property
    def _texts(self) -> dict[int, str]:
        said = self.audit.sample.values_list("label", "finding", "marks__answer")
        ids = {int(value) for row in said for value in row if value and value.isdigit()}
        return texts_of(self.tags.question.pk, ids)

    def offer(self, value: str) -> Offer | None:
        """`value` comes from `value_of` or `from_screen`."""
        return Offer(value, value, int(value)) if value.isdigit() else None

    def value_of(self, label: str) -> str | None:
        if fold(label) in MARKS:
            return fold(label)
        return str(self.tags.choice(self.tags.named(split_tags(label))))

    def from_screen(self, value: str) -> str:
        return value if value in MARKS else str(self.tags.choice(self.tags.from_screen(value)))

    def to_screen(self, value: str) -> str:
        return self.tags.to_screen(self._texts[int(value)]) if value.isdigit() else value

    def name_of(self, value: str) -> str:
        return self.tags.describe(self._texts[int(value)]) if value.isdigit() else value

    def labels_at(self, rows: list[int]) -> tuple[list[str], list[str]]:
        found = self.audit.audited_run.results.take("ticked", rows)
        texts = [
            [self.tags.text(np.flatnonzero(bits)) for bits in np.unpackbits(found[side], axis=1)]
            for side in ("label", "majority")
        ]
        ids = choice_ids(self.tags.question.pk, [*texts[0], *texts[1]]).ids
        return [str(ids[text]) for text in texts[0]], [str(ids[text]) for text in texts[1]]

    def ticked(self, value: str) -> set[int]:
        """The places of its tags."""
        return set(self.tags.ticked(self._texts[int(value)]))


def about(audit: Audit, part: Part | None = None) -> Question:
    return (TagQuestion if audit.synset and audit.synset.has_tags else Question)(audit, part)


def of(audit: Audit) -> dict[int | None, Question]:
    """By `SampledImage.part`, for all the synsets that the sample touches."""
    if not audit.release_id:
        return {None: about(audit)}
    parts = Part.objects.filter(pk__in=audit.sample.values("part")).select_related("synset__snapshot")
    return {part.pk: Question(audit, part) for part in parts.order_by("pk")}
