"""The wide table: a row per image and a column per worker, or the other way round."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from statistics import pvariance

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers import items
from aggregation.readers.cells import gap_test, whole_number
from aggregation.readers.contract import NotVotes, ask, quoted
from aggregation.readers.formats import wide_columns, wide_tags
from aggregation.readers.formats.wide_columns import GAPS, ID, SUMMARY, Questions, likely_questions
from aggregation.readers.mapping import LAYOUTS, Mapping
from aggregation.readers.names import (
    ROLE_OF,
    is_email,
    is_known,
    is_picture,
    is_question,
    is_time,
    key,
    names_image,
    numbered,
)
from aggregation.readers.plan import (
    UNASKED,
    Plan,
    Slot,
    column,
    constant,
    joined,
    optional,
    resolve,
    translated,
)
from aggregation.readers.questions import BETWEEN, Question, list_mark
from aggregation.readers.sense import mostly
from aggregation.readers.table import ROW_NUMBER, Table

_PERSON = re.compile("e?mail(address)?|respondent(id)?|(whatis)?(your)?(full)?name")
#: The marks and remarks that a quiz has beside each question.
_FORM_OWN = re.compile(r"(?i)\[(score|feedback)\]$|^(points|feedback) - |^(total )?(score|points)$")
#: What a user calls a table's question where its columns name none.
_UNNAMED = "answer"


def claims(table: Table) -> bool:
    if _pairs(table) or _is_matrix(table) or (table.is_map and not any(map(is_known, table.columns))):
        return True
    if workers := _row_workers(table):
        # In a long table whose other columns have unknown names, each worker has many rows.
        few_rows = items.distinct(table, workers) >= len(table.sample) / 2 - 1
        voting = wide_columns.voting(table, workers)
        return len(voting) > 1 and ((few_rows and not table.playing("label")) or _are_images(table, voting))
    keys = _keys(table)
    if table.playing("worker") or not table.has_header or not keys:
        return False
    if wide_columns.numbered_raters(table, keys):
        return True
    # In a long table whose columns have unknown names, each image has many rows.
    different = items.distinct(table, keys + table.playing("synset_column"))
    voting = wide_columns.voting(table, keys)
    if "probability" in table.keys and table.playing("label"):
        return False  # Final labels, whose flags such as tie and stale all say true or false.
    return different >= len(table.sample) / 2 - 1 and len(voting) > 1


def is_meant(table: Table, mapping: Mapping, is_claimed: bool) -> bool:
    """Whether a table is wide, given what the user says. A column of answers means one vote a row."""
    if mapping.raters and not mapping.layout:
        return True
    if mapping.layout or mapping.label or mapping.worker_per_file:
        return mapping.layout not in (None, "long")
    if mapping.worker and (mapping.image or table.playing("image")):
        return False
    if mapping.worker and not table.playing("label"):
        worker = [table.named(mapping.worker, "worker")]
        return is_claimed or (
            items.distinct(table, worker) > len(table.sample) / 2
            and len(wide_columns.voting(table, worker)) > 1
        )
    return is_claimed


def plan(table: Table, mapping: Mapping) -> Plan:
    pairs = [] if mapping.raters else _pairs(table)
    turned = _is_turned(table, mapping, bool(pairs))
    if stray := mapping.label or (mapping.image or mapping.raters if turned else mapping.worker):
        rows = "worker" if turned else "image"
        raise InputError(
            f"{table.name}: With a row per {rows}, no column such as {quoted(stray)} can be stated."
        )
    stated = [mapping.worker] if turned and mapping.worker else mapping.image_columns
    if ROW_NUMBER not in stated and (stated or not _is_matrix(table)):
        keys = [table.named(name, "worker" if turned else "image") for name in stated]
        keys = keys or (turned and _row_workers(table)) or ([0] if table.is_map else _keys(table))
    else:
        keys = []
    if (
        mapping.raters
        and not stated
        and keys
        and table.columns[keys[0]] in ",".join(mapping.raters).split(",")
    ):
        keys = []
    if not keys and (mapping.layout or mapping.raters or ROW_NUMBER in stated):
        table, keys = table.numbered(), [len(table.columns)]
    elif turned and keys == [0] and not (stated or mapping.layout or table.playing("worker")):
        _check_tells_workers(table)
    resolved = resolve(
        table,
        mapping,
        worker=keys[0] if turned else None,
        time=table.spare("time", keys),
        status=None,
        assignment=None,
        seconds=None,
        synset_column=table.spare("synset_column", keys),
        truth=None if turned else table.spare("truth", keys),
        picture=None if turned else table.spare("picture", keys),
    )
    taken = [*keys, *map(table.columns.index, resolved.detail_columns)]
    asked = _questions(table, taken, mapping, turned) if keys else {}
    if not any(asked.values()):
        raise NotVotes(f"{table.name}: No columns hold workers' answers.")
    wanted, option = mapping.question or "", ""
    if key(wanted) not in map(key, asked):
        wanted, _, option = wanted.partition("=")
    names, boxes = wide_tags.boxes(table, asked, turned) if mapping.tags else ({}, {})
    if boxes:
        questions, taken = [], [*taken, *(index for own in asked.values() for index in own)]
    else:
        question = _choose(table, asked, wanted)
        names, resolved = asked[question], replace(resolved, question=mapping.question or question or None)
        questions = [name or _UNNAMED for name in asked] if len(asked) > 1 else []
    voting = list(names)
    if not (mapping.format or mapping.layout or mapping.raters or boxes) and _are_counts(table, voting):
        problem = (
            "The rows have about the same sum, so the columns seem to be counts for each class, not votes."
        )
        raise ask(table.name, problem, "layout", ["row-per-image"])
    _check_gaps(table, voting, mapping)
    if not (mapping.image or turned or table.playing("image")):
        table.notes.append(f"No column is named as the image's, so {table.columns[keys[0]]} was taken.")
    used = {*taken, *voting, *(worker for worker, _ in pairs)}
    if unread := [name for i, name in enumerate(table.columns) if i not in used and table.values(i)]:
        table.notes.append(f"These columns were not read as votes: {', '.join(unread[:20])}.")
    cells = Question("", {index: column(index) for index in voting}, boxes=boxes)
    cells.separator = list_mark(cells.sample(table), mapping) or BETWEEN
    options = [label for label in cells.options(table) if label == "-" or label not in GAPS]
    is_gap = gap_test(mapping, GAPS - {"-"} if "+" in options else GAPS)
    if mapping.tags:
        cells = wide_tags.answers(table, cells, mapping, is_gap)
    else:
        cells.parts = {
            i: translated(column(i), lambda cell: UNASKED if is_gap(cell) else cell) for i in voting
        }
    if option and table.is_small and fold(option) not in map(fold, options):
        raise ask(
            table.name, f"No answer is {quoted(option)}.", "question", [f"{wanted}={o}" for o in options]
        )
    answers = partial((cells.about(option) if option else cells).answers, mapping=mapping)

    row_key = translated(
        joined([column(i) for i in keys]), lambda text: "" if text in ("Total", "TOTAL") else text
    )
    name = items.names_of(table, keys)
    if turned:
        slots = [Slot(constant(names[i]), answers(i), worker=row_key) for i in voting]
        layout = f"A wide table: a row per worker in {name}, and {len(voting):,} columns of images."
        return Plan(table, layout, slots, resolved, questions, options=options)
    workers = [column(worker) for worker, _ in pairs] or [constant(names[i]) for i in voting]
    picture, truth = optional(table, resolved.picture), optional(table, resolved.truth)
    slots = [
        Slot(row_key, answers(i), 0, worker, picture, truth)
        for i, worker in zip(voting, workers, strict=True)
    ]
    what = "pairs of a worker and an answer" if pairs else "columns of workers"
    layout = f"A wide table: a row per image in {name}, and {len(voting):,} {what}."
    resolved = replace(resolved, image=items.image_field(table, keys))
    return Plan(table, layout, slots, resolved, questions, options=options, is_homemade=True)


def _questions(table: Table, taken: list[int], mapping: Mapping, turned: bool) -> Questions:
    """Question → column → its worker, or its image in a table that is turned."""

    def named(columns: list[int]) -> Questions:
        return {"": {index: table.columns[index] for index in columns}}

    every = named([index for index in range(len(table.columns)) if index not in taken])
    if not mapping.raters and (pairs := _pairs(table)):
        return named([answer for _, answer in pairs])
    if table.is_map and not (mapping.raters or turned):
        return every
    if turned:
        voting = list(every[""]) if table.is_map else wide_columns.voting(table, taken)
        found = (
            wide_columns.tag_columns(table, voting, mapping)
            or wide_columns.paired_names(table, voting)
            or _form_questions(table, voting)
        )
        found = found if len(found) > 1 or mapping.question else {"": found.popitem()[1]}
    else:
        found = wide_columns.raters(table, taken, mapping)
    return every if not any(found.values()) and (mapping.format or mapping.layout) else found


def _is_turned(table: Table, mapping: Mapping, has_pairs: bool) -> bool:
    """Whether each row is a worker's. Where nothing shows it, this asks."""
    if mapping.layout:
        return mapping.layout == "row-per-worker"
    if mapping.image or mapping.worker or mapping.raters or has_pairs:
        return bool(mapping.worker and not (mapping.image or mapping.raters))
    if table.is_map and not mostly(names_image, table.values(0)) and not _row_workers(table):
        # peerannot numbers both, and has the images outside.
        if not (mapping.format or all(map(str.isdigit, [*table.values(0), *table.columns[1:]]))):
            problem = "Nothing shows whether the JSON's outer keys are images or workers. They are its rows."
            raise ask(table.name, problem, "layout", LAYOUTS[1:])
    elif _is_matrix(table):
        raise ask(
            table.name,
            "All columns hold answers, and none names an image or a worker.",
            "layout",
            LAYOUTS[1:],
        )
    return bool(_row_workers(table))


def _is_matrix(table: Table) -> bool:
    """Whether no column can be the keys, because each holds the same few answers as the others."""
    if (
        table.is_map
        or len(table.columns) < 3
        or any(map(is_known, table.columns))
        or (not table.keys[0] and table.has_header)
    ):
        return False
    said = [
        {fold(whole_number(cell) or cell) for cell in set(table.values(i))} for i in range(len(table.columns))
    ]
    columns_with = Counter(value for values in said for value in values)
    if not all(
        sum(columns_with[value] > 1 for value in values) > len(values) * 0.6 for values in said if values
    ):
        return False
    if ID.search(table.columns[0]) or SUMMARY.search(table.keys[0]) or table.keys[0].startswith("unnamed"):
        return False
    # Numbered images, workers and labels overlap too, but then two of three columns tell all rows apart.
    is_long = any(items.distinct(table, pair) == len(table.sample) for pair in ([0, 1], [0, 2], [1, 2]))
    return len(said) > 3 or len(table.sample) < 8 or not is_long


def _check_gaps(table: Table, voting: list[int], mapping: Mapping) -> None:
    """Snorkel writes -1 for no vote, and surveys -99. On a scale from -1 to 1 it is a choice."""
    said = {whole_number(cell) or cell for index in voting for cell in set(table.sample[index])}
    negative = [cell for cell in said if cell.startswith("-") and cell not in GAPS]
    if mapping.no_vote or len(negative) != 1 or negative[0] in (mapping.answers or ()):
        return
    is_numbers = len(others := said - GAPS - {*negative}) > 1 and all(map(str.isdecimal, others))
    if re.fullmatch("-9+", negative[0]) or (negative == ["-1"] and is_numbers and said.isdisjoint(GAPS)):
        raise ask(table.name, f"{negative[0]} may be a choice, or mean no vote.", "no_vote", [*negative, ""])


def _form_questions(table: Table, voting: list[int]) -> dict[str, dict[int, str]]:
    """Question → column → image, where the same words are asked of several images: "Which animal? [a.jpg]"."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for index in voting:
        name = table.columns[index]
        grid = re.fullmatch(r"(?s)(.*?) ?\[([^[]+)\]", name)
        words = re.sub(r" \(\d+\)$|\d+", "", grid[1] if grid else name)
        if not _FORM_OWN.search(name) and not mostly(is_time, table.values(index)):
            found[" ".join(w for w in words.split() if not is_picture(w))][index] = grid[2] if grid else name
    repeated = {words: images for words, images in found.items() if len(images) > 1}
    if sum(map(len, repeated.values())) <= len(voting) / 2 or not any(" " in words for words in found):
        return {"": {index: table.columns[index] for images in found.values() for index in images}}
    # Then what is asked once is about the person, such as an age or a consent.
    for words, images in repeated.items():
        if len(set(images.values())) < len(images):
            repeated[words] = {index: table.columns[index] for index in images}
    return repeated


def _are_counts(table: Table, voting: list[int]) -> bool:
    rows = list(zip(*(table.sample[index] for index in voting), strict=True))
    if len(rows) < (10 if len(voting) < 3 else 5) or not all(
        cell.isdecimal() and len(cell) < 9 for row in rows for cell in row
    ):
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
    if table.playing("image") or table.playing("worker"):
        return [] if table.playing("image") else table.playing("worker")[:1]
    columns = range(len(table.columns))
    people = [i for i in columns[:20] if mostly(is_email, table.values(i))]
    people += [i for i in columns[:20] if _PERSON.fullmatch(table.keys[i])]
    is_form = (
        table.keys[0] in ("timestamp", "respondent")
        or "completiontime" in table.keys
        or mostly(is_question, table.columns)
    )
    if not _are_images(table, list(columns)) and (
        not (is_form or (people and mostly(is_time, table.values(0))))
        or any(mostly(is_picture, table.values(i)) for i in columns[:10])
    ):
        return []
    # Microsoft Forms writes "anonymous" for all who did not sign in.
    people = [
        i
        for i in people
        if items.distinct(table, [i]) > len(table.sample) / 2
        and len(table.values(i)) > 0.75 * len(table.sample)
    ]
    return people[:1] or ([] if names_image(table.columns[0]) or is_question(table.columns[0]) else [0])


def _check_tells_workers(table: Table) -> None:
    """A first column that was taken for want of a named one may be an age or a date."""
    if items.distinct(table, [0]) < 0.9 * len(table.sample):
        others = [name for name in table.columns if not (names_image(name) or is_question(name))]
        problem = "The columns are images, and it is not clear which one names the worker."
        raise ask(table.name, problem, "worker", others)


def _choose(table: Table, questions: Questions, wanted: str) -> str:
    likely = likely_questions(table, questions)
    if wanted:
        likely = [name for name in questions if key(name or _UNNAMED) == key(wanted)]
        if not likely and list(questions) == [""]:
            raise InputError(
                f"{table.name}: This wide table has one question, and none called {quoted(wanted)}."
            )
    if len(likely) != 1:
        names = [name or _UNNAMED for name in questions]
        problem = "Each worker has columns for several questions." + wide_columns.or_tags(table, questions)
        raise ask(table.name, problem, "question", names)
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
