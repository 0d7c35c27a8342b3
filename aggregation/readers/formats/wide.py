"""The wide table: a row per image and a column per worker, or the other way round."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import pvariance

from aggregation.choices import PAIRS, fold
from aggregation.readers import items
from aggregation.readers.batches import BLANKS, GAP_WORDS, whole_number
from aggregation.readers.contract import NotVotes, ask
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import ROLE_OF, is_picture, key, names_image, numbered
from aggregation.readers.plan import (
    UNASKED,
    Format,
    Getter,
    Plan,
    Slot,
    column,
    constant,
    first,
    joined,
    optional,
    resolve,
    translated,
)
from aggregation.readers.questions import REMARKS, Question
from aggregation.readers.table import Table

_ID = re.compile(r"(^|[\W_])id$", re.IGNORECASE)
_GAPS = BLANKS | GAP_WORDS
_SUMMARY = re.compile(
    "majority|consensus|agreement|final|aggregat|truth|predict"
    "|^(total|sum|mean|median|mode|average|avg|std|count|votes|expert|index|width|height|size|probability|confidence)$"
)


def claims(table: Table) -> bool:
    if _pairs(table):
        return True
    if workers := _row_workers(table):
        # In a long table whose other columns have unknown names, each worker has many rows.
        few_rows = items.distinct(table, workers) >= len(table.sample) / 2 - 1
        voting = [] if table.playing("label") else _voting(table, workers)
        return len(voting) > 1 and (few_rows or _are_images(table, voting))
    if table.playing("worker"):
        return False
    keys = _keys(table)
    if not table.has_header or not keys:
        return False
    # In a long table whose columns have unknown names, each image has many rows.
    different = items.distinct(table, keys + table.playing("synset_column"))
    return different >= len(table.sample) / 2 - 1 and len(_voting(table, keys)) > 1


def plan(table: Table, mapping: Mapping) -> Plan:
    pairs = _pairs(table)
    turned = [] if pairs or mapping.image else _row_workers(table)
    if turned and mapping.worker:
        turned = [table.named(mapping.worker, "worker")]
    elif turned:
        _check_tells_workers(table, turned[0])
    keys = [table.named(name, "image") for name in mapping.image_columns] or (turned or _keys(table))[:1]

    def spare(role: str) -> int | None:
        return first([index for index in table.playing(role) if index not in keys])

    resolved = resolve(
        table,
        mapping,
        worker=keys[0] if turned else None,
        time=spare("time"),
        synset_column=spare("synset_column"),
        truth=None if turned else spare("truth"),
        picture=None if turned else spare("picture"),
    )
    named = (resolved.time, resolved.synset_column, resolved.truth, resolved.picture)
    taken = [*keys, *(table.columns.index(name) for name in named if name)]
    voting = [answer for _, answer in pairs] or _voting(table, taken)
    if not voting and mapping.format:
        voting = [index for index in range(len(table.columns)) if index not in taken]
    if not voting or not keys:
        raise NotVotes(f"{table.name}: No columns hold workers' answers.")
    names = {index: table.columns[index] for index in voting}
    asked = {} if pairs else _questions(table, voting)
    if asked:
        question = _choose(table, list(asked), mapping)
        names, resolved = asked[question], replace(resolved, question=question)
        voting = list(names)
    if not mapping.format and _are_counts(table, voting):
        raise ask(
            table.name,
            "The rows have about the same sum, so the columns seem to be counts for each class, not workers' votes.",
            "format",
            ["wide"],
        )
    if not (mapping.image or turned or table.playing("image")):
        table.notes.append(f"No column is named as the image's, so {table.columns[keys[0]]} was taken.")
    used = {*taken, *voting, *(worker for worker, _ in pairs)}
    if unread := [name for i, name in enumerate(table.columns) if i not in used and table.values(i)]:
        table.notes.append(f"These columns were not read as votes: {', '.join(unread[:20])}.")

    def answers(index: int) -> Getter:
        cells = Question("", {0: column(index)}).answers(0, mapping)
        return translated(cells, lambda cell: UNASKED if cell in _GAPS else cell)

    row_key = translated(
        joined([column(i) for i in keys]), lambda text: "" if text in ("Total", "TOTAL") else text
    )
    name = items.names_of(table, keys)
    if turned:
        slots = [Slot(constant(names[i]), answers(i), worker=row_key) for i in voting]
        return Plan(
            table,
            f"A wide table: a row per worker in {name}, and {len(voting):,} columns of images.",
            slots,
            resolved,
            list(asked),
        )
    workers = [column(worker) for worker, _ in pairs] or [constant(names[i]) for i in voting]
    picture, truth = optional(table, resolved.picture), optional(table, resolved.truth)
    slots = [
        Slot(row_key, answers(i), 0, worker, picture, truth)
        for i, worker in zip(voting, workers, strict=True)
    ]
    what = "pairs of a worker and an answer" if pairs else "columns of workers"
    layout = f"A wide table: a row per image in {name}, and {len(voting):,} {what}."
    return Plan(table, layout, slots, replace(resolved, image=items.image_field(table, keys)), list(asked))


def _are_counts(table: Table, voting: list[int]) -> bool:
    rows = list(zip(*(table.sample[index] for index in voting), strict=True))
    if len(rows) < 10 or not all(cell.isdecimal() and len(cell) < 9 for row in rows for cell in row):
        return False
    numbers = [list(map(int, row)) for row in rows]
    spread = pvariance(map(sum, numbers))
    if not spread:
        return len(set(rows)) > 2
    # Workers who agree at all make the sums vary more than their columns do. Counts offset each other.
    many = len(rows) >= 20 and max(map(max, numbers)) > 2
    return many and spread < sum(map(pvariance, zip(*numbers, strict=True))) / 5


def _are_images(table: Table, columns: list[int]) -> bool:
    """Whether at least half of these columns are named after images, and hold something else."""
    named = [names_image(table.columns[index]) for index in columns]
    return sum(named) >= max(2, len(named) / 2) and not is_picture(
        table.sample[columns[named.index(True)]][0]
    )


def _row_workers(table: Table) -> list[int]:
    """The workers' column, if each row is a worker's. An online form may have only a time to tell them by."""
    if table.playing("image"):
        return []
    if found := table.playing("worker"):
        return found[:1]
    if not _are_images(table, list(range(len(table.columns)))):
        return []
    likely = [table.find("email", "email_address", "respondent", "respondent_id", "name"), 0]
    return [index for index in likely if index is not None and not names_image(table.columns[index])][:1]


def _check_tells_workers(table: Table, index: int) -> None:
    """A first column that was taken for want of a named one may be an age or a date."""
    if index == 0 and not table.playing("worker") and items.distinct(table, [0]) < 0.9 * len(table.sample):
        others = [name for name in table.columns if not names_image(name)]
        raise ask(
            table.name,
            "The columns are images, and it is not clear which one names the worker.",
            "worker",
            others,
        )


def _questions(table: Table, voting: list[int]) -> dict[str, dict[int, str]]:
    """Question → column → worker, where each has several columns: rater1_pet, rater1_blur, rater2_pet, …"""
    unclear: list[str] = []
    for pattern in (r"(?P<who>.+?)[\W_]+(?P<what>\D+)", r"(?P<what>\D+?)[\W_]+(?P<who>[^\W_]+)"):
        found: dict[str, dict[int, str]] = defaultdict(dict)
        for index in voting:
            if match := re.fullmatch(pattern, table.columns[index]):
                found[match["what"]][index] = match["who"]
        workers = {frozenset(columns.values()) for columns in found.values()}
        if len(found) < 2 or len(workers) > 1 or sum(map(len, found.values())) < len(voting):
            continue
        (names,) = workers
        said = [{fold(v) for i in columns for v in table.values(i)} - _GAPS for columns in found.values()]
        named = all(ROLE_OF.get(key(name).rstrip("0123456789")) == "worker" for name in names)
        if len(names) > 1 and (named or sum(map(len, said)) == len(set().union(*said))):
            return found
        if len(names) > 1:
            unclear = [table.columns[index] for index in voting[:4]]
    if unclear:
        table.notes.append(
            f"Each of {', '.join(unclear)} was taken for a worker. "
            "If they are several questions, keep only the columns of one."
        )
    return {}


def _choose(table: Table, questions: list[str], mapping: Mapping) -> str:
    if mapping.question:
        likely = [name for name in questions if key(name) == key(mapping.question)]
    else:
        likely = [name for name in questions if not (REMARKS.search(key(name)) or _SUMMARY.search(key(name)))]
    if len(likely) != 1:
        raise ask(table.name, "Each worker has columns for several questions.", "question", questions)
    return likely[0]


def _keys(table: Table) -> list[int]:
    """The image's column by its name, else the one with pictures or the outermost one in which nothing repeats."""
    if found := table.playing("image"):
        return found[:1]
    filled = [index for index in range(len(table.columns)) if table.values(index)]
    pictures = [index for index in filled[:10] if is_picture(table.values(index)[0])]
    unique = [
        i
        for i in pictures + filled[:1] + filled[-1:]
        if items.distinct(table, [i]) >= 0.9 * len(table.sample)
    ]
    return unique[:1] if len(table.sample) > 1 else []


def _pairs(table: Table) -> list[tuple[int, int]]:
    """The columns of worker1, label1, worker2, label2 and so on."""
    found: dict[str, dict[int, int]] = {"worker": {}, "label": {}}
    for index, name in enumerate(table.columns):
        if parts := numbered(name.lower()):
            found.get(ROLE_OF.get(key(parts[0].replace("N", "")), ""), {})[parts[1]] = index
    workers, labels = found.values()
    if len(workers) < 2 or workers.keys() != labels.keys():
        return []
    return [(workers[number], labels[number]) for number in sorted(workers)]


def _voting(table: Table, taken: list[int]) -> list[int]:
    """The columns that share their answers with others, or are named like those that do."""
    if not taken:
        return []
    said = {
        index: {fold(whole_number(value) or value) for value in set(table.values(index)) - _GAPS}
        for index, name in enumerate(table.keys)
        if index not in taken
        and (name or not table.columns[index].startswith("column "))
        and not (name in ROLE_OF or name.startswith("unnamed") or _ID.search(table.columns[index]))
        and not (REMARKS.search(name) or _SUMMARY.search(name))
        and not (ROLE_OF.get(name.removesuffix("s")) and table.sample[index][0].startswith("["))
    }
    columns_with = Counter(value for values in said.values() for value in values)
    common = {value for value, count in columns_with.items() if count > 1}
    common |= {value for pair in PAIRS if common.intersection(pair) for value in pair}
    # Row numbers share 1, 2 and 3 with the answers, but little else.
    sharing = {i for i, values in said.items() if values and len(values & common) >= len(values) / 4}
    shapes = {index: re.sub(r"[0-9]+|(?<=[\W_])\w$", "#", table.columns[index].casefold()) for index in said}
    alike = Counter(shapes.values())
    voting = [i for i in said if i in sharing or alike[shapes[i]] > 1 or not said[i]]
    if not any(said[index] for index in voting):
        # Too few rows to share anything: only a named image column speaks for the wide form.
        few = len(table.sample) < 4 and table.playing("image") and not table.playing("label")
        return list(said) if few else []
    return voting if sum(bool(said[index]) for index in voting) > 1 or not table.playing("label") else []


FORMAT = Format("wide", claims, plan)
