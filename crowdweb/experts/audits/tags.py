"""An audit of a question of tags. It samples images, and a label is an image's whole set of tags.

A set's value is the id of its choice, as an answer that was shown just the audited tags.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from aggregation.choices import fold
from aggregation.tags import split_tags
from aggregation.votes import UNLABELLED, Ints
from crowdweb.experts.audits.comparing import Row
from crowdweb.experts.audits.questions import MARKS, Offer, Question
from crowdweb.runs.models import Run
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.answers import Tags, choice_ids, texts_of


def numbered_sets(run: Run) -> tuple[Ints, Ints]:
    """For each image, a number for the majority's tags and one for the run's, which are equal where those are."""
    found, images = run.results.read("ticked"), run.seen.arrays.read("images")
    _, numbers = np.unique(np.concatenate([found["majority"], found["label"]]), axis=0, return_inverse=True)
    majority, label = numbers.reshape(2, -1)
    return np.where(images["majority"] < 0, UNLABELLED, majority), np.where(
        run.results.read("labels") < 0, UNLABELLED, label
    )


class TagQuestion(Question):
    @cached_property
    def tags(self) -> Tags:
        assert self.audit.run
        assert self.audit.synset
        return Tags(
            self.audit.synset,
            self.audit.synset.tags.filter(pk__in=self.audit.run.seen.tag_ids).order_by("pk"),
        )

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
        return texts_of(
            self.tags.question.pk, {int(value) for row in said for value in row if value and value.isdigit()}
        )

    def offer(self, value: str) -> Offer | None:
        """`value` comes from `value_of` or `from_screen`."""
        return Offer(value, value, int(value)) if value.isdigit() else None

    def value_of(self, label: str) -> str | None:
        return (
            fold(label) if fold(label) in MARKS else str(self.tags.choice(self.tags.named(split_tags(label))))
        )

    def from_screen(self, value: str) -> str:
        return value if value in MARKS else str(self.tags.choice(self.tags.from_screen(value)))

    def to_screen(self, value: str) -> str:
        return self.tags.to_screen(self._texts[int(value)]) if value.isdigit() else value

    def name_of(self, value: str) -> str:
        return self.tags.describe(self._texts[int(value)]) if value.isdigit() else value

    def values_at(self, rows: Sequence[int]) -> tuple[list[str], list[str]]:
        """The run's labels at these rows, and the majority's."""
        assert self.audit.run
        found = self.audit.run.results.take("ticked", rows)
        texts = [
            [self.tags.text(np.flatnonzero(bits)) for bits in np.unpackbits(found[side], axis=1)]
            for side in ("label", "majority")
        ]
        ids = choice_ids(self.tags.question.pk, [*texts[0], *texts[1]]).ids
        return [str(ids[text]) for text in texts[0]], [str(ids[text]) for text in texts[1]]

    def by_tag(self, judged: Sequence[Row]) -> list[tuple[Synset, list[Row], list[Row]]]:
        """For each tag, the judged images that the run gave it and those that the judges did, as yes/no labels."""
        given: dict[int, list[Row]] = defaultdict(list)
        true: dict[int, list[Row]] = defaultdict(list)
        for row in (row for row in judged if row.finding.isdigit()):
            label, finding = (
                set(self.tags.ticked(self._texts[int(value)])) for value in (row.label, row.finding)
            )
            for place in label | finding:
                own = row._replace(label=str(int(place in label)), finding=str(int(place in finding)))
                given[place] += [own] * (place in label)
                true[place] += [own] * (place in finding)
        return [(tag, given[place], true[place]) for place, tag in enumerate(self.tags.synsets)]
