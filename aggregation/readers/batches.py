"""Follow a plan through a table and give its votes. What is the same for every format happens here."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import compress

import numpy as np

from aggregation.choices import fold
from aggregation.readers import keys, tags
from aggregation.readers.cells import BLANKS, GAP_WORDS, TAINTS, gap_test, status_of, whole_number
from aggregation.readers.chunks import Chunk, Getter, constant, is_blank, take
from aggregation.readers.contract import ANSWER_SIZE, Batch, Limits, OnSkip, Skip, quoted
from aggregation.readers.doubts import Doubts
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import NO_ANSWER, SEVERAL, SKIP, UNASKED, Plan
from aggregation.readers.times import Clock, durations, has_dates
from aggregation.tags import SHOWN, ticked_in
from aggregation.votes import Floats, Ints, Status

#: The most cells of a wide table that are in hand at once.
_CELLS = 250_000


class Extractor:
    def __init__(
        self, plan: Plan, given: Mapping, limits: Limits, on_skip: OnSkip | None, owner: str
    ) -> None:
        """`owner` is the worker of a file that is one worker's."""
        table, mapping = plan.table, plan.mapping
        self.plan, self.table, self.limits, self.on_skip = plan, table, limits, on_skip
        self.worker = table.getter(mapping.worker) or constant(owner if mapping.worker_per_file else "")
        self.assignment, self.status = table.getter(mapping.assignment), table.getter(mapping.status)
        self.synset = None if mapping.synset else table.getter(mapping.synset_column)
        self.is_gap, self.renames = gap_test(mapping, BLANKS), mapping.renames
        self.rejected = {fold(status) for status in mapping.rejected or () if status}
        self.clock = None
        if mapping.time:
            index = table.columns.index(mapping.time)
            if has_dates(table.values(index)):
                self.clock = Clock(table, index, mapping, plan.month_first)
            else:
                table.notes.append(f"{mapping.time} holds no dates, so the votes have no times.")
        #: Synset → its choices so far, folded.
        self.choices: dict[str, set[str]] = defaultdict(set)
        self.spellings: dict[str, str] = {}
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
                    problem = "The table is nearly all gaps. Give one vote a row."
                    raise self.table.error(chunk.numbers[0], problem)

    def label(self, answer: str) -> str:
        """The choice for an answer, or SKIP and the reason."""
        if self.plan.mapping.tags and answer:
            return answer
        if self.is_gap(answer):
            return NO_ANSWER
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
        is_gap = gap_test(self.plan.mapping, GAP_WORDS - {"-"})(cell)
        return SKIP if is_gap and not is_choice else self.label(cell)

    def _batch(self, chunk: Chunk) -> Batch | None:
        slots, mapping = self.plan.slots, self.plan.mapping
        answer = _woven([slot.answer(chunk) for slot in slots])
        image = _woven([slot.image(chunk) for slot in slots])
        worker = _woven([(slot.worker or self.worker)(chunk) for slot in slots])
        labels = {value: self.label(value) for value in sorted(set(answer))}
        if self.doubts:
            self.doubts.rows(chunk)
            for place in (n for n, said in enumerate(answer if SEVERAL in labels else ()) if said == SEVERAL):
                if image[place] and not self._is_rejected(chunk, row := place // len(slots)):
                    self.doubts.several_ticks(chunk.numbers[row], answer.count(SEVERAL) > len(answer) / 10)
                    break

        places = np.arange(len(answer))
        unfit = {value for value, label in labels.items() if label.startswith(SKIP)}
        if unfit or not all(image) or not all(worker):
            keep = ~np.fromiter(map(unfit.__contains__, answer), bool, len(answer))
            for texts in (image, worker):
                if not all(texts):
                    keep &= np.fromiter(map(bool, texts), bool, len(texts))
            for place in np.flatnonzero(~keep).tolist() if self.on_skip else ():
                if (said := answer[place]) != UNASKED:
                    self._report(chunk, image, place, worker[place], said, labels[said])
            places, mask = places[keep], keep.tolist()
            image, worker, answer = (list(compress(texts, mask)) for texts in (image, worker, answer))
            labels = {value: labels[value] for value in set(answer)}
            if not image:
                return None
        written, image = image, keys.cleaned(image, mapping.match_by if self.doubts else "key")
        if self.doubts:
            self.doubts.keys(image, worker)
        rows = places // len(slots)

        def by_slot(getters: list[Getter | None]) -> list[str]:
            return take(_woven([(getter or constant(""))(chunk) for getter in getters]), places)

        def by_vote(getter: Getter | None, default: str = "") -> list[str]:
            return by_slot([getter] * len(slots)) if getter else [default] * len(image)

        synset = by_vote(self.synset, mapping.synset or "")
        is_renamed = any(value != label for value, label in labels.items())
        label = list(map(labels.__getitem__, answer)) if is_renamed else answer
        details = self._details(chunk, places)
        batch = Batch(synset, image, worker, label, answer, by_vote(self.assignment), *details)
        batch.has_tags = bool(mapping.tags)
        check = self._check_tags if mapping.tags else self._check_choices
        check(synset, label, lambda vote: chunk.numbers[rows[vote]])
        if image is not written:
            pairs = dict(zip(written, image, strict=True))
            batch.pictures = {key: address for address, key in pairs.items() if key != address}
        if any(slot.picture for slot in slots):
            pictures = dict(zip(image, by_slot([slot.picture for slot in slots]), strict=True))
            batch.pictures |= {key: place for key, place in pictures.items() if place and place != key}
        if any(slot.truth for slot in slots):
            truth = by_slot([slot.truth for slot in slots])
            names = {value: self._true_label(value) for value in set(truth)}
            given = compress(zip(zip(synset, image, strict=True), truth, strict=True), truth)
            batch.truth = {key: names[t] for key, t in dict(given).items() if not names[t].startswith(SKIP)}
        return batch

    def _details(self, chunk: Chunk, places: Ints) -> tuple[Ints, Ints, Floats, Floats]:
        """The votes' slots, statuses, times and seconds. Only rows that vote are read: a total's holds no time."""
        slots = self.plan.slots
        rows, spread = np.unique(places // len(slots), return_inverse=True)

        def row_of(index: int) -> int:
            return chunk.numbers[rows[index]]

        def coded(texts: list[str], code: Callable[[str], int | None], what: str) -> Ints:
            codes = {text: code(text) for text in dict.fromkeys(texts)}
            for text in (text for text in codes if codes[text] is None):
                problem = f"{quoted(text)} is not {what}. The row's columns may have shifted."
                raise self.table.error(row_of(texts.index(text)), problem)
            return np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts))

        time = seconds = np.full(len(rows), np.nan)
        status = np.zeros(len(rows), np.int8)
        slot: Ints = np.array([slot.number for slot in slots], np.int32)[places % len(slots)]
        if self.clock:
            time = self.clock.read(take(chunk[self.clock.column], rows), row_of)
        if self.status:
            words = take(self.status(chunk), rows)
            if self.doubts:
                self.doubts.statuses(words, row_of)
            status = coded(words, self._status, "a status").astype(np.int8)
        if work_time := self.table.getter(self.plan.mapping.seconds):
            seconds = durations(take(work_time(chunk), rows)) / np.bincount(spread)
        if self.plan.slot_column is not None:
            slot = coded(take(chunk[self.plan.slot_column], rows), _slot, "a slot's number")
        return slot, status[spread], time[spread], seconds[spread]

    def _report(
        self, chunk: Chunk, images: list[str], place: int, worker: str, answer: str, label: str
    ) -> None:
        assert self.on_skip
        width = len(self.plan.slots)
        row, is_unsaid = place // width, answer.startswith(SKIP)
        if images[place]:
            reason = label[1:] if worker or is_unsaid else "no worker"
        elif is_blank(chunk.row(row)):
            return
        else:
            reason = "empty slot" if any(images[row * width : (row + 1) * width]) else "no image"
        if self.status and self._is_rejected(chunk, row):
            reason = "rejected" if self.plan.status_is_taint else self.status(chunk)[row].casefold()
        text = "" if is_unsaid else answer
        self.on_skip(Skip(self.table.name, chunk.numbers[row], reason, images[place], worker, text))

    def _is_rejected(self, chunk: Chunk, row: int) -> bool:
        return self.status is not None and self._status(self.status(chunk)[row]) == Status.REJECTED

    def _status(self, text: str) -> int | None:
        if fold(text) in self.rejected:
            return Status.REJECTED
        known = TAINTS.get(text.casefold()) if self.plan.status_is_taint else status_of(text)
        takes_any = self.plan.is_homemade or self.plan.mapping.rejected
        return Status.SUBMITTED if known is None and takes_any else known

    def _check_tags(self, synsets: list[str], said: list[str], row_of: Callable[[int], int]) -> None:
        """Each tag is checked as a choice is, at the first answer that has it."""
        lists: dict[tuple[str, str], int] = {}
        for index, (synset, label) in enumerate(zip(synsets, said, strict=True)):
            for text in label.split(SHOWN):
                lists.setdefault((synset, text), index)
        first: dict[tuple[str, str], int] = {}
        for (synset, text), index in lists.items():
            for tag in ticked_in(text):
                first.setdefault((synset, tag), index)
        if places := list(first.values()):
            synsets, ticked = map(list, zip(*first, strict=True))
            self._check_choices(synsets, ticked, lambda i: row_of(places[i]))

    def _check_choices(self, synsets: list[str], said: list[str], row_of: Callable[[int], int]) -> None:
        """In file order, so that a message names the first row at fault."""
        folded = {label: fold(label) for label in dict.fromkeys(said)}
        for label in (label for label in folded if len(label) > ANSWER_SIZE):
            problem = f"The answer {quoted(label)} is longer than the limit of {ANSWER_SIZE:,} characters."
            raise self.table.error(row_of(said.index(label)), problem)
        if self.synset and synsets.count(synsets[0]) < len(said):
            pairs = list(dict.fromkeys(zip(synsets, said, strict=True)))
        else:
            pairs = [(synsets[0], label) for label in folded]
        new = [(synset, label) for synset, label in pairs if folded[label] not in self.choices[synset]]
        if new and self.doubts:
            self.doubts.gaps(folded)
            self.doubts.lookalikes(pairs)
        for synset, label in new:
            self.choices[synset].add(folded[label])
            if len(self.choices[synset]) > self.limits.choices:
                place = list(zip(synsets, said, strict=True)).index((synset, label))
                raise self.table.error(row_of(place), too_many_choices(synset, label, self.limits))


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


def _slot(text: str) -> int | None:
    digits = text.removesuffix(".0") or "0"
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None
