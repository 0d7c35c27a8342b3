"""Which of a job's inputs says what its question was about.

"Is this a cat?" and "Is this a dog?" about one image are two votes. Read as one synset, one would pass for a repeat.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from aggregation.choices import is_pair, ordered
from aggregation.readers import items
from aggregation.readers.chunks import Chunk
from aggregation.readers.contract import ask
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT, key
from aggregation.readers.questions import Question
from aggregation.readers.table import Table

#: A file that is sorted by an input shows one value in its first rows, so this many are searched for another.
_FAR = 250_000


def synset_column(
    table: Table, question: Question, inputs: dict[int, str], images: Sequence[int], mapping: Mapping
) -> int | None:
    """`inputs` are the columns that a task has one of, by their names without the platform's prefix."""
    if mapping.synset_column is not None:
        return None
    for name in ("synset", "wnid", "synset_id"):
        named = next((index for index, own in inputs.items() if key(own) == key(name)), table.find(name))
        if named is not None:
            return None if named in images else named
    if mapping.synset:
        return None
    options = ordered({option.casefold() for option in question.choices or question.options(table)})[:5]
    yes_or_no = any(is_pair(no, yes) for no in options for yes in options)
    likely: list[int] = []
    possible: list[int] = []
    topics: list[int] = []
    for index in sorted(inputs.keys() - set(images), key=table.keys.__getitem__):
        recurring = items.recurring(table, images, index)
        if not CONCEPT.fullmatch(key(inputs[index])):
            if yes_or_no and recurring > 0.5:
                (likely if items.picture_rank(table, index) > 1 else possible).append(index)
        elif not yes_or_no:
            if recurring > 0.5:
                likely.append(index)
        elif (
            recurring
            or (not question.inputs and recurs_later(table, images, index))
            or (question.inputs and items.distinct(table, [index]) > (1 if table.is_small else 0))
        ):
            likely.append(index)
        elif not question.inputs and not set(map(str.casefold, table.values(index))) & set(options):
            topics.append(index)
    if len(likely) == 1:
        return likely[0]
    if likely or possible:
        problem = "Images recur under different inputs, so each of those may be a synset of its own."
        raise ask(table.name, problem, "synset_column", [*(table.columns[i] for i in likely + possible), ""])
    for index in topics:
        table.ask_if_varied(
            index, f"{table.columns[index]} may say what a yes means, and differs between rows."
        )
    return None


def recurs_later(table: Table, keys: Sequence[int], index: int) -> bool:
    """Whether many of the first rows' keys come again further down, under another value of this column."""
    if table.is_small:
        return False

    def pairs(chunk: Chunk) -> Iterable[tuple[tuple[str, ...], str]]:
        return zip(zip(*(chunk[i] for i in keys), strict=True), chunk[index], strict=True)

    under = defaultdict(set)
    for shown, value in pairs(table.sample):
        under[shown].add(value)
    again = set()
    for chunk in table.chunks():
        again |= {shown for shown, value in pairs(chunk) if shown in under and value not in under[shown]}
        if len(again) > len(under) / 20:
            return True
        if chunk.numbers[-1] > _FAR:
            break
    return False
