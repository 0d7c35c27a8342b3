"""Follow a plan through a table and give its votes. What is the same for every format happens here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np

from aggregation.choices import fold
from aggregation.readers import keys, tags
from aggregation.readers.cells import BLANKS, GAP_WORDS, TAINTS, gap_test, status_of, whole_number
from aggregation.readers.chunks import Chunk, is_blank
from aggregation.readers.contract import ANSWER_SIZE, Batch, Limits, OnSkip, Skip, quoted
from aggregation.readers.doubts import Doubts
from aggregation.readers.durations import durations
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import SEVERAL, SKIP, UNASKED, Getter, Plan, column, constant, optional
from aggregation.readers.times import Clock, has_dates
from aggregation.tags import SHOWN, ticked_in
from aggregation.votes import Ints, Status

_NOTHING = constant("")
#: The most cells of a wide table that are in hand at once.
_CELLS = 250_000


class Extractor:
    def __init__(
        self, plan: Plan, given: Mapping, limits: Limits, on_skip: OnSkip | None, owner: str
    ) -> None:
        """`owner` is the worker of a file that is one worker's."""
        self.plan = plan
        self.table = table = plan.table
        self.limits = limits
        self.on_skip = on_skip
        mapping = plan.mapping
        self.worker = optional(table, mapping.worker) or constant(owner if mapping.worker_per_file else "")
        self.is_gap = gap_test(mapping, BLANKS)
        self.assignment = optional(table, mapping.assignment) or _NOTHING
        self.status = optional(table, mapping.status)
        self.seconds = optional(table, mapping.seconds)
        self.synset = None if mapping.synset else optional(table, mapping.synset_column)
        self.renames = {fold(answer): name for answer, name in (mapping.answers or {}).items()}
        self.clock = None
        if mapping.time:
            index = table.columns.index(mapping.time)
            if has_dates(table.values(index)):
                self.clock = Clock(table, index, mapping, plan.month_first)
            else:
                table.notes.append(f"{mapping.time} holds no dates, so the votes have no times.")
        self.choices: dict[str, set[str]] = defaultdict(set)
        self.spellings: dict[str, str] = {}
        self.rejected = {fold(status) for status in mapping.rejected or () if status}
        self.doubts = None if plan.is_exact else Doubts(plan, given)

    def batches(self, span: tuple[float, float]) -> Iterator[Batch]:
        width = len(self.plan.slots)
        cells = present = votes = 0
        for whole in self.table.chunks():
            for chunk in whole.split(max(1, _CELLS // width)):
                cells += len(chunk) * width
                present += len(chunk) * chunk.width
                if batch := self._batch(chunk):
                    votes += len(batch)
                    batch.progress = span[0] + (span[1] - span[0]) * self.table.progress()
                    yield batch
                # A short row costs nothing in the file, and the whole header's width here.
                if width > 1000 and cells > 4 * _CELLS + min(100 * present, 5000 * votes):
                    raise self.table.error(
                        chunk.numbers[0], "The table is nearly all gaps. Give one vote a row."
                    )

    def label(self, answer: str) -> str:
        """The choice for an answer, or SKIP and the reason."""
        if self.plan.mapping.tags and answer:
            return answer
        if self.is_gap(answer):
            return SKIP + "no answer"
        if answer.startswith(SKIP):
            return answer
        label = self.renames.get(fold(answer), answer)
        if label is None:
            return SKIP + "ignored answer"
        label = label.replace("\xa0", " ")
        # A number is one choice, in the spelling seen first.
        whole = whole_number(label)
        return self.spellings.setdefault(whole, label) if whole else label

    def _true_label(self, cell: str) -> str:
        """Most images have no truth, so there a word for a gap is one, unless it is stated to be a choice."""
        if self.plan.mapping.tags:
            return SKIP if cell in BLANKS | GAP_WORDS else tags.of_cell(cell, self.plan.mapping)
        is_choice = fold(cell) in self.renames or fold(cell) in map(fold, self.plan.choices)
        return (
            SKIP
            if gap_test(self.plan.mapping, GAP_WORDS - {"-"})(cell) and not is_choice
            else self.label(cell)
        )

    def _batch(self, chunk: Chunk) -> Batch | None:
        slots = self.plan.slots
        width = len(slots)
        answer = _woven([slot.answer(chunk) for slot in slots])
        image = _woven([slot.image(chunk) for slot in slots])
        worker = _woven([(slot.worker or self.worker)(chunk) for slot in slots])
        labels = {value: self.label(value) for value in sorted(set(answer))}
        if self.doubts:
            self.doubts.rows(chunk)
            for place in (n for n, said in enumerate(answer if SEVERAL in labels else ()) if said == SEVERAL):
                if image[place] and not self._is_rejected(chunk, place // width):
                    self.doubts.several_ticks(
                        chunk.numbers[place // width], answer.count(SEVERAL) > len(answer) / 10
                    )
                    break

        places = np.arange(len(answer))
        unfit = {value for value, label in labels.items() if label.startswith(SKIP)}
        if unfit or not all(image) or not all(worker):
            keep = ~np.fromiter(map(unfit.__contains__, answer), bool, len(answer))
            for texts in (image, worker):
                if not all(texts):
                    keep &= np.fromiter(map(bool, texts), bool, len(texts))
            if self.on_skip:
                self._report(chunk, np.flatnonzero(~keep).tolist(), image, worker, answer, labels)
            places, mask = places[keep], keep.tolist()
            image, worker, answer = (list(compress(texts, mask)) for texts in (image, worker, answer))
            labels = {value: labels[value] for value in set(answer)}
            if not image:
                return None
        addresses = keys.cleaned(image, self.plan.mapping.match_by if self.doubts else "key")
        if addresses:
            image = list(map(addresses.get, image, image))
        if self.doubts:
            self.doubts.keys(image, worker)
        rows = places // width
        # Each row's own cells are read once, and only for rows that vote: a total's row holds no time.
        voting, spread = (rows, rows) if width == 1 else np.unique(rows, return_inverse=True)
        whole = len(voting) == len(chunk)

        def by_row(getter: Getter) -> list[str]:
            return getter(chunk) if whole else _take(getter(chunk), voting)

        def by_vote(getter: Getter) -> list[str]:
            return by_row(getter) if width == 1 else _take(getter(chunk), rows)

        def by_slot(getters: list[Getter | None]) -> list[str]:
            texts = _woven([(getter or _NOTHING)(chunk) for getter in getters])
            return texts if len(texts) == len(places) else _take(texts, places)

        def row_of(index: int) -> int:
            return chunk.numbers[voting[index]]

        time = seconds = np.full(len(voting), np.nan)
        status = np.zeros(len(voting), np.int8)
        slot = np.array([slot.number for slot in slots], np.int32)[places % width]
        if self.clock:
            time = self.clock.read(by_row(column(self.clock.column)), row_of)
        if self.status:
            if self.doubts:
                self.doubts.statuses(by_row(self.status), row_of)
            status = self._coded(by_row(self.status), self._status, "a status", row_of).astype(np.int8)
        if self.seconds:
            seconds = durations(by_row(self.seconds))
        if (index := self.plan.slot_column) is not None:
            slot = self._coded(by_row(column(index)), _slot, "a slot's number", row_of).astype(np.int32)
        if width > 1:
            time, status, seconds = time[spread], status[spread], (seconds / np.bincount(spread))[spread]

        renamed = any(value != label for value, label in labels.items())
        batch = Batch(
            synset=by_vote(self.synset) if self.synset else [self.plan.mapping.synset or ""] * len(image),
            image=image,
            worker=worker,
            label=list(map(labels.__getitem__, answer)) if renamed else answer,
            answer=answer,
            assignment=[""] * len(image) if self.assignment is _NOTHING else by_vote(self.assignment),
            slot=slot,
            status=status,
            time=time,
            seconds=seconds,
        )
        if self.plan.mapping.tags:
            batch.has_tags = True
            self._check_tags(batch, lambda i: chunk.numbers[rows[i]])
        else:
            self._check_choices(batch.synset, batch.label, lambda i: chunk.numbers[rows[i]])
        batch.pictures = {key: address for address, key in addresses.items()}
        if any(slot.picture for slot in slots):
            pictures = dict(zip(image, by_slot([slot.picture for slot in slots]), strict=True))
            batch.pictures |= {key: place for key, place in pictures.items() if place and place != key}
        if any(slot.truth for slot in slots):
            truth = by_slot([slot.truth for slot in slots])
            names = {value: self._true_label(value) for value in set(truth)}
            given = compress(zip(zip(batch.synset, image, strict=True), truth, strict=True), truth)
            batch.truth = {key: names[t] for key, t in dict(given).items() if not names[t].startswith(SKIP)}
        return batch

    def _report(
        self,
        chunk: Chunk,
        places: list[int],
        image: list[str],
        worker: list[str],
        answer: list[str],
        labels: dict[str, str],
    ) -> None:
        assert self.on_skip
        width = len(self.plan.slots)
        for place in places:
            if answer[place] == UNASKED:
                continue
            label, row = labels[answer[place]], place // width
            if image[place]:
                reason = label[1:] if worker[place] or answer[place].startswith(SKIP) else "no worker"
            elif is_blank(chunk.row(row)):
                continue
            else:
                reason = (
                    "empty slot" if width > 1 and any(image[row * width : (row + 1) * width]) else "no image"
                )
            if self.status and self._is_rejected(chunk, row):
                reason = "rejected" if self.plan.status_is_taint else self.status(chunk)[row].casefold()
            text = "" if answer[place].startswith(SKIP) else answer[place]
            self.on_skip(Skip(self.table.name, chunk.numbers[row], reason, image[place], worker[place], text))

    def _is_rejected(self, chunk: Chunk, row: int) -> bool:
        return self.status is not None and self._status(self.status(chunk)[row]) == Status.REJECTED

    def _status(self, text: str) -> int | None:
        if fold(text) in self.rejected:
            return Status.REJECTED
        known = TAINTS.get(text.casefold()) if self.plan.status_is_taint else status_of(text)
        return (
            Status.SUBMITTED
            if known is None and (self.plan.is_homemade or self.plan.mapping.rejected)
            else known
        )

    def _coded(
        self, texts: list[str], code: Callable[[str], int | None], what: str, row_of: Callable[[int], int]
    ) -> Ints:
        codes = {text: code(text) for text in set(texts)}
        if None in codes.values():
            index = next(i for i, text in enumerate(texts) if codes[text] is None)
            raise self.table.error(
                row_of(index), f"{quoted(texts[index])} is not {what}. The row's columns may have shifted."
            )
        if len(codes) == 1:
            return np.full(len(texts), codes[texts[0]], np.int64)
        return np.fromiter(map(codes.__getitem__, texts), np.int64, len(texts))

    def _check_tags(self, batch: Batch, row_of: Callable[[int], int]) -> None:
        """Each tag is checked as a choice is, at the first answer that has it."""
        lists: dict[tuple[str, str], int] = {}
        for index, (synset, label) in enumerate(zip(batch.synset, batch.label, strict=True)):
            for text in label.split(SHOWN):
                lists.setdefault((synset, text), index)
        first: dict[tuple[str, str], int] = {}
        for (synset, text), index in lists.items():
            for tag in ticked_in(text):
                first.setdefault((synset, tag), index)
        if places := list(first.values()):
            self._check_choices(
                [synset for synset, _ in first], [tag for _, tag in first], lambda i: row_of(places[i])
            )

    def _check_choices(self, synsets: list[str], said: list[str], row_of: Callable[[int], int]) -> None:
        labels = set(said)
        for label in labels:
            if len(label) > ANSWER_SIZE:
                raise self.table.error(
                    row_of(said.index(label)),
                    f"The answer {quoted(label)} is longer than the limit of {ANSWER_SIZE:,} characters.",
                )
        if self.synset and synsets.count(synsets[0]) < len(said):
            pairs = set(zip(synsets, said, strict=True))
        else:
            pairs = {(synsets[0], label) for label in labels}
        folded = {label: fold(label) for label in labels}
        new = {
            (synset, folded[label]) for synset, label in pairs if folded[label] not in self.choices[synset]
        }
        if not new:
            return
        if self.doubts:
            self.doubts.gaps(labels)
            self.doubts.lookalikes(pairs)
        added = Counter(synset for synset, _ in new)
        if any(len(self.choices[synset]) + n > self.limits.choices for synset, n in added.items()):
            # In file order, so that the message names the row that went past the limit.
            for index, (synset, label) in enumerate(zip(synsets, said, strict=True)):
                self.choices[synset].add(folded[label])
                if len(self.choices[synset]) > self.limits.choices:
                    raise self.table.error(row_of(index), too_many_choices(synset, label, self.limits))
        for synset, choice in new:
            self.choices[synset].add(choice)


def too_many_choices(synset: str, label: str, limits: Limits) -> str:
    return (
        f"With {quoted(label)}, the synset {quoted(synset) + ' ' if synset else ''}has more than "
        f"{limits.choices:,} choices, which is the limit. If the answers are not free text, raise "
        "CROWDWEB_MAX_CHOICES."
    )


def _woven(columns: list[list[str]]) -> list[str]:
    """Row by row: the first row's slots, then the second's."""
    if len(columns) == 1:
        return columns[0]
    woven = [""] * (len(columns) * len(columns[0]))
    for place, texts in enumerate(columns):
        woven[place :: len(columns)] = texts
    return woven


def _take(texts: Sequence[str], places: Ints) -> list[str]:
    return np.array(texts, dtype=object)[places].tolist()


def _slot(text: str) -> int | None:
    digits = text.removesuffix(".0") or "0"
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None
