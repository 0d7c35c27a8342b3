"""Which of a job's input columns say what was judged, what its question was about, and what is true."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from aggregation.choices import fold, is_pair, ordered
from aggregation.readers import tags
from aggregation.readers.chunks import Chunk, joined
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT, ROLE_OF, is_picture, key
from aggregation.readers.plan import Plan, Slot
from aggregation.readers.questions import Question
from aggregation.readers.table import Table

_ADDRESS = re.compile(r"(https?|s3|gs)://\S|/data/", re.IGNORECASE)
_OTHER_MEDIA = re.compile(r"\.(mp[34]|wav|ogg|webm|mov|html?|pdf)($|[?#])", re.IGNORECASE)
_PICTURE_NAME = re.compile(r"image|img|photo|pic(?!k)(?<!topic)", re.IGNORECASE)
_ID = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")
_TRUTH_NAME = re.compile(
    r"truth|gold|correct|expected|(^|[\W_])(gt|true|label|class|answer)($|[\W_])", re.IGNORECASE
)
#: A file that is sorted by an input shows one value in its first rows, so this many are searched for another.
_FAR = 250_000


#: A job's input columns, with their names without the platform's prefix.
Inputs = dict[int, str]


def picture_rank(table: Table, index: int) -> int:
    """3 for pictures' files, 2 for other addresses that may be pictures, 1 for a name that says so, else 0."""
    values = table.values(index)[:100]
    named = bool(_PICTURE_NAME.search(table.columns[index]))
    if sum(map(is_picture, values)) > len(values) / 2:
        return 3
    if sum(bool(_ADDRESS.match(v)) and not _OTHER_MEDIA.search(v) for v in values) > len(values) / 2:
        return 3 if named else 2
    return int(named and not any(value[0] in "{[" for value in values))


def best_pictures(table: Table, columns: Sequence[int]) -> list[int]:
    ranks = {index: picture_rank(table, index) for index in table.filled(columns)}
    return [index for index, rank in ranks.items() if rank == max(ranks.values()) > 0]


def recurring(table: Table, images: Sequence[int], index: int) -> float:
    """The share of images that were shown with several values of a column."""
    under = defaultdict(set)
    for image in images:
        for shown, value in zip(table.sample[image], table.sample[index], strict=True):
            if shown and value:
                under[shown].add(value)
    return sum(len(values) > 1 for values in under.values()) / max(1, len(under))


def own_name(table: Table, index: int) -> str:
    """The key of a column's name without a prefix such as Input."""
    return key(re.split("[.:]", table.columns[index])[-1])


def _sentences(table: Table, mapping: Mapping, picture: int, inputs: Sequence[int]) -> list[int]:
    """Captions or questions, where each picture was judged with several. A synset's definition is neither."""
    for index in inputs:
        name = own_name(table, index)
        is_topic = CONCEPT.fullmatch(name) or ROLE_OF.get(name) == "synset_column"
        if is_topic and recurring(table, [picture], index) > 0.5:
            return []
    if mapping.synset_column:
        return []
    return [
        index
        for index in inputs
        if sum(value.count(" ") > 1 for value in table.values(index)) > len(table.values(index)) / 2
        and recurring(table, [picture], index) > 0.5
    ]


def _key_and_address(table: Table, inputs: Sequence[int]) -> list[int]:
    """Beside `image_url`, `image` is the key, as in a plain table and in a batch that asks for more votes."""
    found = {own_name(table, index): index for index in inputs}
    pair = [found[name] for name in ("image", key("image_url")) if name in found]
    return pair if len(pair) == 2 and table.distinct(*pair[:1]) == table.distinct(*pair) else []


def item_columns(table: Table, mapping: Mapping, inputs: Sequence[int], task: int | None) -> list[int]:
    """The columns that make the image's key. `task` is the platform's own id, such as HITId.

    Where it is not plain, this asks. A user who has named the question has seen the file's reading, and gets
    the item that never takes two different tasks for one.
    """
    if mapping.image:
        return table.stated_image(mapping)
    filled = sorted(table.filled(inputs), key=table.keys.__getitem__)
    # An example picture or an instruction is the same in every task.
    varied = [index for index in filled if table.distinct(index) > 1]
    if not varied:
        tasks_differ = task is not None and table.distinct(task) > 1
        varied = best_pictures(table, filled) if tasks_differ else filled
    pictures = _key_and_address(table, varied)[:1] or best_pictures(table, varied)
    if len(pictures) == 1 and (texts := _sentences(table, mapping, pictures[0], varied)):
        item = [*pictures, texts[0]]
        table.notes.append(f"Pictures recur with different texts, so the item is {names_of(table, item)}.")
        return item
    if len(pictures or varied) == 1:
        return pictures or varied
    ids = [index for index in varied if _ID.search(table.columns[index])]
    if ids and not pictures and table.distinct(*ids) >= 0.75 * table.distinct(*varied):
        likely = sorted(ids, key=lambda index: table.distinct(index))
    else:
        likely = pictures or ([task] if task is not None else varied)
    if not likely:
        raise table.ask("No input column or task id says which image a row is about.", "image", table.columns)
    if not mapping.asked:
        problem = "It is not clear which column names the image." if filled else "It has no input columns."
        candidates = dict.fromkeys([*likely, *(varied or filled), *([] if task is None else [task])])
        together = [table.names(likely)] if len(likely) > 1 else []
        raise table.ask(problem, "image", [*together, *table.names(candidates)])
    table.notes.append(f"No one column names an image, so the item is {names_of(table, likely)}.")
    return likely


def of_job(
    table: Table, mapping: Mapping, question: Question, inputs: Inputs, task: int | None
) -> tuple[list[int], Mapping]:
    """The item's columns, and the mapping with the question and with what the other inputs are for."""
    item = item_columns(table, mapping, list(inputs), task)
    picture = picture_column(table, item, list(inputs))
    synset = synset_column(table, question, inputs, item, mapping)
    mapping = replace(mapping, question=question.name)
    return item, table.resolve(mapping, picture=picture, truth=None, synset_column=synset)


def names_of(table: Table, columns: Sequence[int]) -> str:
    return " + ".join(table.names(columns))


def image_field(table: Table, columns: Sequence[int]) -> str | tuple[str, ...]:
    names = tuple(table.names(columns))
    return names[0] if len(names) == 1 else names


def one_vote_a_row(
    table: Table, platform: str, item: Sequence[int], question: Question, offered: list[str], mapping: Mapping
) -> Plan:
    """The plan of a platform whose rows are single votes. `mapping` has its columns resolved."""
    options = question.options(table)
    if mapping.tags:
        question = tags.as_tags(table, question, mapping)
    picture, truth = table.getter(mapping.picture), table.getter(mapping.truth)
    slot = Slot(joined(item), question.answers(0, mapping), picture=picture, truth=truth)
    worker = "the file is one worker's" if mapping.worker_per_file else f"the worker in “{mapping.worker}”"
    layout = f"{platform}: the image is in “{names_of(table, item)}”, {worker} and the answer in “{question.name}”."
    mapping = replace(mapping, image=image_field(table, item))
    return Plan(table, layout, [slot], mapping, offered, question.choices, options=options)


def picture_column(table: Table, item: Sequence[int], inputs: Sequence[int]) -> int | None:
    """Where the picture is, when the key does not show it."""
    if len(item) == 1 and picture_rank(table, item[0]) > 1:
        return pair[1] if (pair := _key_and_address(table, inputs)) else None
    pictures = pictures_in(table, table.filled(inputs))
    return min(pictures, key=lambda index: (-table.distinct(index), table.keys[index]), default=None)


def truth_column(table: Table, inputs: Inputs, answers: Sequence[str]) -> int | None:
    """The one input that is named like a label and holds the same words as the answers."""
    said = set(map(fold, answers))
    found = [
        index
        for index, name in inputs.items()
        if _TRUTH_NAME.search(name)
        and (values := set(map(fold, table.values(index))))
        and len(values & said) > len(values) / 2
    ]
    return found[0] if len(found) == 1 else None


def synset_column(
    table: Table, question: Question, inputs: Inputs, images: Sequence[int], mapping: Mapping
) -> int | None:
    """A cat and a dog are two questions about one image. In one synset, one vote would pass for a repeat.

    `inputs` are the columns that a task has one of, by their names without the platform's prefix.
    """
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
        share = recurring(table, images, index)
        if not CONCEPT.fullmatch(key(inputs[index])):
            if yes_or_no and share > 0.5:
                (likely if picture_rank(table, index) > 1 else possible).append(index)
        elif not yes_or_no:
            if share > 0.5:
                likely.append(index)
        elif (
            share
            or (not question.inputs and recurs_later(table, images, index))
            or (question.inputs and table.distinct(index) > (1 if table.is_small else 0))
        ):
            likely.append(index)
        elif not question.inputs and not set(map(str.casefold, table.values(index))) & set(options):
            topics.append(index)
    if len(likely) == 1:
        return likely[0]
    if likely or possible:
        problem = "Images recur under different inputs, so each of those may be a synset of its own."
        raise table.ask(problem, "synset_column", [*table.names(likely + possible), ""])
    for index in topics:
        problem = f"{table.columns[index]} may say what a yes means, and differs between rows."
        table.ask_if_varied(index, problem)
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


def pictures_in(table: Table, columns: Iterable[int]) -> list[int]:
    """The columns that plainly hold pictures."""
    return [index for index in columns if picture_rank(table, index) == 3]
