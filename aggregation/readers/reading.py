"""Open a vote file: unpack it, find its table, and let its format say how to read it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers import formats
from aggregation.readers.batches import Extractor
from aggregation.readers.containers import DOCUMENT, unpack
from aggregation.readers.contract import DEFAULT_LIMITS, Batch, Limits, NeedsChoice, NotVotes, OnSkip
from aggregation.readers.files import open_table
from aggregation.readers.mapping import AUTOMATIC, Mapping
from aggregation.readers.names import ROLE_OF, key
from aggregation.readers.plan import SKIP, resolve
from aggregation.readers.table import Table


class Reading:
    """How one file is read. Opening it looks at the first rows; `batches` reads them all."""

    def __init__(
        self,
        name: str,
        opener: Callable[[], Table],
        mapping: Mapping,
        limits: Limits,
        on_skip: OnSkip | None,
        *,
        stem: str,
        span: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        self.name = name
        self._span = span
        #: The header, and a hash of it that ignores order and letter case.
        self.columns: list[str] = []
        self.signature = ""
        with self._naming_the_file():
            table = opener()
            self.columns, self.signature = table.columns, table.signature
            if not len(table.sample):
                raise NotVotes(f"{self.name}: There are no rows below the header.")
            chosen = formats.detect(table, mapping)
            # Almost any table has the shape of a wide one, also one in a README.
            if chosen.name == "wide" and not mapping.format and DOCUMENT.search(name):
                raise NotVotes(
                    f'{self.name}: This is a document. If its table holds votes, set the format to "wide".'
                )
            plan = chosen.plan(table, mapping)
            # A user may name any of these columns, also where the format looks for none.
            shared = dict.fromkeys(("worker", "time", "assignment", "status", "seconds", "synset_column"))
            plan.mapping = resolve(plan.table, plan.mapping, **shared)
            self.extractor = Extractor(plan, limits, on_skip)
        self.format = chosen.name
        self.layout = plan.layout
        self.columns = plan.table.columns
        #: The given mapping with all that was detected filled in. Given back, it makes the same reading.
        self.mapping = plan.mapping
        self.questions = plan.questions
        self.default_synset = plan.title or stem
        labels = (self.extractor.label(choice) for choice in plan.choices)
        #: Choices that the layout has even if nobody chose them.
        self.choices = tuple({fold(name): name for name in labels if not name.startswith(SKIP)}.values())
        #: Sentences for the user. Reading the batches can add more.
        self.notes = table.notes
        if mapping.synset and plan.mapping.synset_column:
            self.notes.append(f"All votes go to one synset, whatever {plan.mapping.synset_column} says.")

    def batches(self) -> Iterator[Batch]:
        with self._naming_the_file():
            yield from self.extractor.batches(self._span)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except NeedsChoice as question:
            question.name, question.columns, question.signature = self.name, self.columns, self.signature
            raise


def _has_workers(question: NeedsChoice) -> bool:
    return any(ROLE_OF.get(key(column)) == "worker" for column in question.columns)


def open_votes(
    path: str | os.PathLike[str],
    mapping: Mapping = AUTOMATIC,
    *,
    name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    on_skip: OnSkip | None = None,
) -> Iterator[Reading]:
    """A reading for each vote file in `path`: one, or many for a ZIP. `name` is what the user calls it."""
    passed: list[str] = []
    refusals: list[str] = []
    unclear = None
    # One behind, so that the last reading can tell of all that was passed over.
    held = None
    for source in unpack(path, name, limits, passed):
        try:
            opener = partial(open_table, source, mapping)
            reading = Reading(
                source.name, opener, mapping, limits, on_skip, stem=source.stem, span=source.span
            )
        except NotVotes as error:
            if not source.in_zip:
                raise
            refusals.append(str(error))
            continue
        except NeedsChoice as question:
            # Beside files of votes, a table with no workers is a list of something else.
            if not source.in_zip or question.field != "worker" or mapping.worker or _has_workers(question):
                raise
            unclear = unclear or question
            refusals.append(f"{source.name}: It has no worker column.")
            continue
        if held:
            yield held
        held = reading
    if passed:
        more = f" and {len(passed) - 3:,} more" if len(passed) > 3 else ""
        refusals.append(f"Pictures and other files: {', '.join(passed[:3])}{more}.")
    if not held and unclear:
        raise unclear
    if not held:
        problem = f"{name or os.fspath(path)}: The ZIP file holds no votes."
        raise InputError(" ".join([problem, *refusals[:3]]))
    held.notes += [f"Passed over. {refusal}" for refusal in refusals[-50:]]
    yield held
