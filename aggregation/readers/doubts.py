"""Readings that look fine and may be wrong. Each becomes a question.

`check_sense` and `check_boxes` look at the first rows. `Doubts` sees every vote, however far down a file it comes.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from aggregation.choices import fold
from aggregation.readers import items
from aggregation.readers.cells import GAP_WORDS, status_of
from aggregation.readers.chunks import Chunk, constant
from aggregation.readers.contract import NeedsChoice, ask, quoted
from aggregation.readers.keys import Namesakes
from aggregation.readers.mapping import LAYOUTS, Mapping
from aggregation.readers.names import ROLE_OF, is_address, is_email, is_question, is_time, names_image
from aggregation.readers.plan import SKIP, Plan, mostly
from aggregation.readers.questions import is_yes_or_no
from aggregation.readers.table import Table

#: What people type in a gap of their own table. On a platform it is a button.
_TYPED_GAPS = frozenset(("N/A", "n/a", "na", "N.A.", "\\N"))
_EXPONENT = re.compile(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]+")
#: A spreadsheet keeps 15 digits of a number.
_LONG_NUMBER = re.compile(r"[1-9][0-9]{14}([0-9]{1,15})")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")
_PLACE = re.compile(
    "(b?box|region|roi|rect)?([xy](min|max|[012]|cent(er|re)|tl|br)?|(min|max|c|cent(er|re))[xy]|left|top|right|bottom)"
    "|b?box(es)?|boundingbox|polygon|geometry|segmentation|coordinates|coords"
)
_SIZE = re.compile("(b?box|region|roi|rect)?(w|h|width|height)")
_ANSWER = re.compile(r"(?i)(answer|output|result)\s*[.:]")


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
            problem = (
                f"Keys such as {rounded} look like long numbers that a spreadsheet has rounded, which makes "
                "several images or workers one. Use the original file, or name another column."
            )
            raise self._ask(problem, "match_by", ["key"])
        self.twins(self.namesakes.by_prefix(images))

    def twins(self, keys: tuple[str, str] | None) -> None:
        if keys:
            one, other = (quoted(key if len(key) < 60 else f"…{key[-58:]}") for key in keys)
            problem = f"{one} and {other} may be one picture, or two with the same name."
            raise self._ask(problem, "match_by", ["name", "key"])

    def several_ticks(self, row: int, are_many: bool) -> None:
        options = self.plan.options
        # Yes and no at once is no answer in any reading.
        if is_yes_or_no(options) or self.given.tags is not None:
            return
        name = self.plan.mapping.asked or "answer"
        # Among several questions, naming one says nothing of its ticks.
        if not self.given.question or (len(self.plan.questions) > 1 and len(options) > 2 and are_many):
            problem = (
                f"Answers to {name} tick several labels at once. Read as tags, every one of them counts."
            )
            advice = (
                'Choose with --tags ("tags" in a mapping). Or else read one label as yes or no with '
                f"--question {name}={options[0] if options else 'LABEL'}, or go on with --no-tags."
            )
            raise NeedsChoice(f"{self.plan.table.name}, row {row}: {problem} {advice}", "tags", [True, False])
        note = "Answers that tick several labels were skipped. Read as tags, they would count."
        if note not in self.plan.table.notes:
            self.plan.table.notes.append(note)

    def statuses(self, cells: list[str], row_of: Callable[[int], int]) -> None:
        """A status that all votes have cannot tell some from others."""
        if self.given.rejected or not self.plan.is_homemade:
            return
        self._statuses.update(cells)
        unknown = [status for status, _ in self._statuses.most_common(200) if status_of(status) is None]
        if unknown and len(set(map(fold, self._statuses))) > 1:
            problem = (
                f"{quoted(unknown[-1])} is not a status that says whether a vote was approved or rejected."
            )
            candidates = [*unknown[::-1], *(words for words in (unknown[1:], unknown) if len(words) > 1), ""]
            row = row_of(cells.index(unknown[-1])) if unknown[-1] in cells else 0
            raise self._ask(problem, "rejected", candidates, row)

    def gaps(self, labels: Collection[str]) -> None:
        stated = self.given.no_vote or ()
        words = GAP_WORDS | _TYPED_GAPS if self.plan.is_homemade else GAP_WORDS
        if "+" in labels or "+" in self.plan.options:
            words -= {"-"}
        found = sorted(word for word in words.intersection(labels) if fold(word) not in self._settled)
        if found and "" not in stated:
            answers = [own if len(own) > 1 else own[0] for own in ([*stated, *found], [*stated, ""])]
            problem = f"{' and '.join(map(quoted, found))} may be a choice, or mean no vote."
            raise self._ask(problem, "no_vote", answers)

    def lookalikes(self, choices: Iterable[tuple[str, str]]) -> None:
        """Only the user knows whether "dog." is a slip. `choices` are pairs of a synset and a label."""
        twins = {}
        for synset, label in sorted(choices):
            other = self._synsets.setdefault(_plain(synset), synset)
            if other != synset and not self.given.match_by:
                problem = f"The synsets {quoted(other)} and {quoted(synset)} look alike."
                cure = "If they are one, give them one name in the file."
                raise self._ask(f"{problem} {cure}", "match_by", ["key"])
            other = self._choices[synset].setdefault(_plain(label), label)
            if fold(other) != fold(label) and self._settled.isdisjoint(map(fold, (other, label))):
                twins[label] = other
        if twins:
            label, other = next(iter(twins.items()))
            stated = self.given.answers or {}
            problem = (
                f"The answers {quoted(other)} and {quoted(label)} look alike, and may be one choice or two."
            )
            raise self._ask(problem, "answers", [stated | twins, stated | {label: label for label in twins}])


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


def check_sense(plan: Plan, given: Mapping) -> None:
    """For a table that was read by its names and shapes alone. What the user has stated is not questioned."""
    table, mapping, slots = plan.table, plan.mapping, plan.slots[:50]
    worker = table.getter(mapping.worker) or constant("")
    images, workers, answers = (
        [cell for get in getters for cell in get(table.sample)[:200]]
        for getters in zip(*((slot.image, slot.worker or worker, slot.answer) for slot in slots), strict=True)
    )
    doubts = {}
    if mostly(is_email, images) or (mostly(is_time, images) and str(mapping.image).lower() != "image"):
        doubts["image"] = "The images would be named like times or e-mail addresses."
    if mostly(names_image, workers) or mostly(is_question, workers):
        doubts["worker"] = "The workers would be named like pictures or questions."
    if mostly(is_address, answers) and not given.question:
        doubts["label"] = "The answers would be addresses or files."
    if slots[0].worker:
        if doubts and not (given.layout or given.format or given.image or given.worker):
            raise table.ask(max(doubts.values()), "layout", LAYOUTS[::-1])
        return
    keys = _places(table, *mapping.image_columns, mapping.worker, mapping.synset_column)
    others = (mapping.label, mapping.time, mapping.status, mapping.assignment, mapping.seconds, mapping.truth)
    spare = [i for i, name in enumerate(table.columns) if i not in keys and name not in others]
    if not given.image:
        is_one_worker = len(set(workers)) == 1 < len(set(images)) and mapping.worker
        if not (is_one_worker and given.worker):
            _check_few_repeats(plan, keys, spare, "worker" if is_one_worker else "image", len(set(images)))
        _check_conflicts(plan, keys, spare)
    for field, doubt in doubts.items():
        if not getattr(given, field):
            raise table.ask(doubt, field, table.columns)


def _places(table: Table, *names: str | None) -> list[int]:
    return [table.columns.index(name) for name in names if name in table.columns]


def _check_few_repeats(plan: Plan, keys: list[int], spare: list[int], field: str, images: int) -> None:
    """With no column that tells the repeats apart, they are what they seem."""
    table, pairs = plan.table, plan.table.distinct(*keys)
    if len(table.sample) <= 2 * pairs:
        return
    if finer := [index for index in spare if table.distinct(*keys, index) > 1.5 * pairs]:
        finer.sort(key=lambda index: not mostly(is_address, table.values(index)))
        one = f"There would be one {field} in all, and most" if images == 1 or field == "worker" else "Most"
        candidates = [*table.names(finer), getattr(plan.mapping, field)]
        raise table.ask(f"{one} votes would be dropped as repeats.", field, candidates)


def check_boxes(plan: Plan, given: Mapping) -> None:
    """For any format: answers about several regions of a picture are neither repeats nor votes on the picture."""
    table, mapping = plan.table, plan.mapping
    own = {i: items.own_name(table, i) for i in table.indices if not _ANSWER.match(table.columns[i])}
    if given.image or not mapping.image or not any(map(_PLACE.fullmatch, own.values())):
        return
    asked = {table.lookup(name) for name in (mapping.label, mapping.question) if name}
    box = [i for i in own if i not in asked and (_PLACE.fullmatch(own[i]) or _SIZE.fullmatch(own[i]))]
    image = _places(table, *mapping.image_columns, mapping.synset_column)
    vote = image + _places(table, mapping.worker)
    boxes, drawn = table.distinct(*image, *box), table.distinct(*vote, *box)
    # Where each worker drew one box of their own on a picture, its label is a vote on that picture.
    if drawn > table.distinct(*vote) or table.distinct(*image) < boxes < 0.75 * drawn:
        names, whole = table.names(box), list(mapping.image_columns)
        problem = (
            f"The rows are boxes or points ({', '.join(names)}), and an image has several. Boxes that workers drew are "
            "not merged. Each box can be an image of its own, or else only a worker's last answer on an image counts."
        )
        raise table.ask(problem, "image", [whole + names, whole if len(whole) > 1 else mapping.image])


def _check_conflicts(plan: Plan, keys: list[int], spare: list[int]) -> None:
    """A worker's different answers on one image are no change of mind if a column says what each was about."""
    table, mapping = plan.table, plan.mapping
    answers = plan.slots[0].answer(table.sample)

    def conflicts(columns: list[int]) -> int:
        rows = zip(answers, *(table.sample[index] for index in columns), strict=True)
        votes = {row for row in rows if row[0] and not row[0].startswith(SKIP)}
        return len(votes) - len({vote[1:] for vote in votes})

    lost, pairs = conflicts(keys), table.distinct(*keys)
    if lost < max(2, pairs / 50):
        return
    image = _places(table, *mapping.image_columns)
    is_unexplained = lost > pairs / 4 and not (mapping.time or mapping.assignment)
    finer = [
        table.columns[index]
        for index in spare
        if table.columns[index] != mapping.synset_column
        and ROLE_OF.get(table.keys[index]) not in ("label", "slot")
        and not conflicts([*keys, index])
        # A part of the image, such as a frame's number, is the same for all its workers.
        and (is_unexplained or table.distinct(*image, index) < 0.75 * table.distinct(*keys, index))
    ]
    if finer:
        problem = (
            f"{finer[0]} tells a worker's answers on one image apart. As repeats, only the last would count."
        )
        raise table.ask(problem, "image", [*([mapping.image, name] for name in finer), mapping.image])
