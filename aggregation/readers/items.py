"""Which of a job's input columns say what was judged, and which hold the truth."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from aggregation.choices import fold
from aggregation.readers import tags
from aggregation.readers.contract import ask
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT, ROLE_OF, is_picture, key
from aggregation.readers.plan import Plan, Slot, column, joined, optional
from aggregation.readers.questions import Question
from aggregation.readers.table import Table

_ADDRESS = re.compile(r"(https?|s3|gs)://\S|/data/", re.IGNORECASE)
_OTHER_MEDIA = re.compile(r"\.(mp[34]|wav|ogg|webm|mov|html?|pdf)($|[?#])", re.IGNORECASE)
_PICTURE_NAME = re.compile(r"image|img|photo|pic(?!k)(?<!topic)", re.IGNORECASE)
_ID = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")
_TRUTH_NAME = re.compile(
    r"truth|gold|correct|expected|(^|[\W_])(gt|true|label|class|answer)($|[\W_])", re.IGNORECASE
)


def prefixed(table: Table, prefix: str, marks: str = ".:") -> dict[int, str]:
    """Column → its name without the prefix, for columns such as Input.image."""
    pattern = re.compile(rf"{prefix}\s*[{marks}]\s*(.+)", re.IGNORECASE | re.DOTALL)
    return {i: match[1] for i, name in enumerate(table.columns) if (match := pattern.fullmatch(name))}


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
    ranks = {index: picture_rank(table, index) for index in columns if table.values(index)}
    return [index for index, rank in ranks.items() if rank == max(ranks.values()) > 0]


def distinct(table: Table, columns: Sequence[int]) -> int:
    return len({row for row in zip(*(table.sample[index] for index in columns), strict=True) if any(row)})


def recurring(table: Table, images: Sequence[int], index: int) -> float:
    """The share of images that were shown with several values of a column."""
    under = defaultdict(set)
    for image in images:
        for shown, value in zip(table.sample[image], table.sample[index], strict=True):
            if shown and value:
                under[shown].add(value)
    return sum(len(values) > 1 for values in under.values()) / max(1, len(under))


def _own_name(table: Table, index: int) -> str:
    """The key of a column's name without a prefix such as Input."""
    return key(re.split("[.:]", table.columns[index])[-1])


def _sentences(table: Table, mapping: Mapping, picture: int, inputs: Sequence[int]) -> list[int]:
    """Captions or questions, where each picture was judged with several. A synset's definition is neither."""
    for index in inputs:
        name = _own_name(table, index)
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
    found = {_own_name(table, index): index for index in inputs}
    pair = [found[name] for name in ("image", key("image_url")) if name in found]
    return pair if len(pair) == 2 and distinct(table, pair[:1]) == distinct(table, pair) else []


def item_columns(table: Table, mapping: Mapping, inputs: Sequence[int], task: int | None) -> list[int]:
    """The columns that make the image's key. `task` is the platform's own id, such as HITId.

    Where it is not plain, this asks. A user who has named the question has seen the file's reading, and gets
    the item that never takes two different tasks for one.
    """
    if mapping.image:
        return [table.named(name, "image") for name in mapping.image_columns]
    filled = sorted((index for index in inputs if table.values(index)), key=table.keys.__getitem__)
    # An example picture or an instruction is the same in every task.
    varied = [index for index in filled if distinct(table, [index]) > 1]
    if not varied:
        tasks_differ = task is not None and distinct(table, [task]) > 1
        varied = best_pictures(table, filled) if tasks_differ else filled
    pictures = _key_and_address(table, varied)[:1] or best_pictures(table, varied)
    if len(pictures) == 1 and (texts := _sentences(table, mapping, pictures[0], varied)):
        item = [*pictures, texts[0]]
        table.notes.append(f"Pictures recur with different texts, so the item is {names_of(table, item)}.")
        return item
    if len(pictures or varied) == 1:
        return pictures or varied
    ids = [index for index in varied if _ID.search(table.columns[index])]
    if ids and not pictures and distinct(table, ids) >= 0.75 * distinct(table, varied):
        likely = sorted(ids, key=lambda index: distinct(table, [index]))
    else:
        likely = pictures or ([task] if task is not None else varied)
    if not likely:
        raise ask(
            table.name, "No input column or task id says which image a row is about.", "image", table.columns
        )
    if not (mapping.question or mapping.label):
        problem = "It is not clear which column names the image." if filled else "It has no input columns."
        candidates = dict.fromkeys([*likely, *(varied or filled), *([] if task is None else [task])])
        together = [[table.columns[index] for index in likely]] if len(likely) > 1 else []
        raise ask(table.name, problem, "image", [*together, *(table.columns[index] for index in candidates)])
    table.notes.append(f"No one column names an image, so the item is {names_of(table, likely)}.")
    return likely


def names_of(table: Table, columns: Sequence[int]) -> str:
    return " + ".join(table.columns[index] for index in columns)


def image_field(table: Table, columns: Sequence[int]) -> str | tuple[str, ...]:
    names = tuple(table.columns[index] for index in columns)
    return names[0] if len(names) == 1 else names


def one_vote_a_row(
    table: Table,
    platform: str,
    item: Sequence[int],
    question: Question,
    questions: list[str],
    mapping: Mapping,
) -> Plan:
    """The plan of a platform whose rows are single votes. `mapping` has its columns resolved."""
    options = question.options(table)
    if mapping.tags:
        question = tags.as_tags(table, question, mapping)
    slot = Slot(
        joined([column(index) for index in item]),
        question.answers(0, mapping),
        picture=optional(table, mapping.picture),
        truth=optional(table, mapping.truth),
    )
    worker = "the file is one worker's" if mapping.worker_per_file else f"the worker in “{mapping.worker}”"
    layout = f"{platform}: the image is in “{names_of(table, item)}”, {worker} and the answer in “{question.name}”."
    mapping = replace(mapping, image=image_field(table, item))
    return Plan(table, layout, [slot], mapping, questions, question.choices, options=options)


def picture_column(table: Table, item: Sequence[int], inputs: Sequence[int]) -> int | None:
    """Where the picture is, when the key does not show it."""
    if len(item) == 1 and picture_rank(table, item[0]) > 1:
        return pair[1] if (pair := _key_and_address(table, inputs)) else None
    pictures = [index for index in best_pictures(table, inputs) if picture_rank(table, index) == 3]
    return min(pictures, key=lambda index: (-distinct(table, [index]), table.keys[index]), default=None)


def truth_column(table: Table, inputs: dict[int, str], answers: Sequence[str]) -> int | None:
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
