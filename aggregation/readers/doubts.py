"""The questions that only the votes themselves raise, however far down a file they come."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from aggregation.choices import fold, is_pair
from aggregation.readers.cells import GAP_WORDS, status_of
from aggregation.readers.chunks import Chunk
from aggregation.readers.contract import NeedsChoice, ask, quoted
from aggregation.readers.keys import Namesakes
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan

#: What people type in a gap of their own table. On a platform it is a button.
_TYPED_GAPS = frozenset(("N/A", "n/a", "na", "N.A.", "\\N"))
_EXPONENT = re.compile(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]+")
#: A spreadsheet keeps 15 digits of a number.
_LONG_NUMBER = re.compile(r"[1-9][0-9]{14}([0-9]{1,15})")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")


class Doubts:
    """Each method raises `NeedsChoice` if what it is shown could be read in another way, with other labels."""

    def __init__(self, plan: Plan, given: Mapping) -> None:
        self.plan, self.given = plan, given
        self.namesakes = Namesakes()
        self._settled = {fold(answer) for answer in (*(given.answers or ()), *plan.choices)}
        self._statuses: Counter[str] = Counter()
        self._synsets: dict[str, str] = {}
        #: Synset → what is left of a choice without its slips → that choice.
        self._choices: dict[str, dict[str, str]] = defaultdict(dict)

    def _ask(self, problem: str, field: str, candidates: Sequence[Any], row: int = 0) -> NeedsChoice:
        return ask(self.plan.table.name + f", row {row}" * bool(row), problem, field, candidates)

    def rows(self, chunk: Chunk) -> None:
        for index, (values, question) in self.plan.table.uniform.items():
            values.update(filter(None, chunk[index]))
            if len(values) > 1:
                raise question

    def keys(self, images: list[str], workers: list[str]) -> None:
        if self.given.match_by:
            return
        if rounded := _rounded(images) or _rounded(workers):
            raise self._ask(
                f"Keys such as {rounded} look like long numbers that a spreadsheet has rounded, which makes "
                "several images or workers one. Use the original file, or name another column.",
                "match_by",
                ["key"],
            )
        self.twins(self.namesakes.by_prefix(images))

    def twins(self, keys: tuple[str, str] | None) -> None:
        if keys:
            one, other = (quoted(key if len(key) < 60 else f"…{key[-58:]}") for key in keys)
            problem = f"{one} and {other} may be one picture, or two with the same name."
            raise self._ask(problem, "match_by", ["name", "key"])

    def several_ticks(self, row: int, are_many: bool) -> None:
        options = self.plan.options
        # Yes and no at once is no answer in any reading.
        if len(options) == 2 and (is_pair(*options) or is_pair(*options[::-1])):
            return
        name = self.plan.mapping.question or self.plan.mapping.label or "answer"
        # Among several questions, naming one says nothing of its ticks.
        if self.given.tags is None and (
            not self.given.question or (len(self.plan.questions) > 1 and len(options) > 2 and are_many)
        ):
            problem = (
                f"Answers to {name} tick several labels at once. Read as tags, every one of them counts."
            )
            advice = (
                'Choose with --tags ("tags" in a mapping). Or else read one label as yes or no with '
                f"--question {name}={options[0] if options else 'LABEL'}, or go on with --no-tags."
            )
            raise NeedsChoice(f"{self.plan.table.name}, row {row}: {problem} {advice}", "tags", [True, False])
        note = "Answers that tick several labels were skipped. Read as tags, they would count."
        if self.given.tags is None and note not in self.plan.table.notes:
            self.plan.table.notes.append(note)

    def statuses(self, cells: list[str], row_of: Callable[[int], int]) -> None:
        """A status that all votes have cannot tell some from others."""
        if self.given.rejected or not self.plan.is_homemade:
            return
        self._statuses.update(cells)
        unknown = [status for status, _ in self._statuses.most_common(200) if status_of(status) is None]
        if unknown and len(set(map(fold, self._statuses))) > 1:
            place = next((place for place, cell in enumerate(cells) if cell == unknown[-1]), None)
            raise self._ask(
                f"{quoted(unknown[-1])} is not a status that says whether a vote was approved or rejected.",
                "rejected",
                [*unknown[::-1], *(words for words in (unknown[1:], unknown) if len(words) > 1), ""],
                0 if place is None else row_of(place),
            )

    def gaps(self, labels: Collection[str]) -> None:
        stated = self.given.no_vote or ()
        words = GAP_WORDS | _TYPED_GAPS if self.plan.is_homemade else GAP_WORDS
        is_sign = "+" in labels or "+" in self.plan.options
        found = sorted(
            w for w in words.intersection(labels) - {"-" * is_sign} if fold(w) not in self._settled
        )
        if found and "" not in stated:
            answers = ([*stated, *found], [*stated, ""])
            raise self._ask(
                f"{' and '.join(map(quoted, found))} may be a choice, or mean no vote.",
                "no_vote",
                [values if len(values) > 1 else values[0] for values in answers],
            )

    def lookalikes(self, choices: Iterable[tuple[str, str]]) -> None:
        """Only the user knows whether "dog." is a slip. `choices` are pairs of a synset and a label."""
        twins = {}
        for synset, label in sorted(choices):
            other = self._synsets.setdefault(_plain(synset), synset)
            if other != synset and not self.given.match_by:
                raise self._ask(
                    f"The synsets {quoted(other)} and {quoted(synset)} look alike. If they are one, "
                    "give them one name in the file.",
                    "match_by",
                    ["key"],
                )
            other = self._choices[synset].setdefault(_plain(label), label)
            if fold(other) != fold(label) and self._settled.isdisjoint(map(fold, (other, label))):
                twins[label] = other
        if twins:
            label, other = next(iter(twins.items()))
            stated = self.given.answers or {}
            raise self._ask(
                f"The answers {quoted(other)} and {quoted(label)} look alike, and may be one choice or two.",
                "answers",
                [stated | twins, stated | {label: label for label in twins}],
            )


def _plain(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).casefold().replace("−", "-")
    return _BETWEEN_WORDS.sub(" ", plain.rstrip(".") or plain)


def _rounded(keys: list[str]) -> str | None:
    if "+" in "".join(keys) and (found := next(filter(_EXPONENT.fullmatch, keys), None)):
        return found
    if len(keys[0]) <= 15 or not keys[0].endswith("0"):
        return None
    ends = [number[1] for key in set(keys) if (number := _LONG_NUMBER.fullmatch(key))]
    # One key in ten ends with a zero by chance.
    return keys[0] if len("".join(ends)) > 3 and not "".join(ends).strip("0") else None
