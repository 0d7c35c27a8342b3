"""The wide table: a row per image and a column per worker, or the other way round."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import pvariance

from aggregation.choices import PAIRS, fold
from aggregation.errors import InputError
from aggregation.readers import items
from aggregation.readers.batches import BLANKS, GAP_WORDS, gap_test, whole_number
from aggregation.readers.contract import NotVotes, ask, quoted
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
    Getter,
    Plan,
    Slot,
    column,
    constant,
    joined,
    optional,
    resolve,
    translated,
)
from aggregation.readers.questions import BETWEEN, REMARKS, Question
from aggregation.readers.sense import mostly
from aggregation.readers.table import ROW_NUMBER, Table

_ID = re.compile(r"(^|[\W_])id$", re.IGNORECASE)
_PERSON = re.compile("e?mail(address)?|respondent(id)?|(whatis)?(your)?(full)?name")
#: The marks and remarks that a quiz has beside each question.
_FORM_OWN = re.compile(r"(?i)\[(score|feedback)\]$|^(points|feedback) - |^(total )?(score|points)$")
#: What differs between the names of columns that are alike.
_SHAPE = re.compile(r"\[.*\]$|\S+\.(jpe?g|png|gif|webp)\b|[0-9]+|(?<=[\W_])\w$")
_GAPS = BLANKS | GAP_WORDS
_SUMMARY = re.compile(
    "majority|consensus|agreement|final|aggregat|truth|predict"
    "|^(total|sum|mean|median|mode|average|avg|std|count|votes|expert|index|width|height|size|probability|confidence)$"
)


def claims(table: Table) -> bool:
    if _pairs(table) or _is_matrix(table) or (table.is_map and not any(map(is_known, table.columns))):
        return True
    if workers := _row_workers(table):
        # In a long table whose other columns have unknown names, each worker has many rows.
        few_rows = items.distinct(table, workers) >= len(table.sample) / 2 - 1
        voting = [] if table.playing("label") else _voting(table, workers)
        return len(voting) > 1 and (few_rows or _are_images(table, voting))
    keys = _keys(table)
    if table.playing("worker") or not table.has_header or not keys:
        return False
    # In a long table whose columns have unknown names, each image has many rows.
    different = items.distinct(table, keys + table.playing("synset_column"))
    return different >= len(table.sample) / 2 - 1 and len(_voting(table, keys)) > 1


def is_meant(table: Table, mapping: Mapping, is_claimed: bool) -> bool:
    """Whether a table is wide, given what the user says. A column of answers means one vote a row."""
    if mapping.layout or mapping.label or mapping.worker_per_file:
        return mapping.layout not in (None, "long")
    if mapping.worker and (mapping.image or table.playing("image")):
        return False
    if mapping.worker and not table.playing("label"):
        worker = [table.named(mapping.worker, "worker")]
        return is_claimed or (
            items.distinct(table, worker) > len(table.sample) / 2 and len(_voting(table, worker)) > 1
        )
    return is_claimed


def plan(table: Table, mapping: Mapping) -> Plan:
    pairs = _pairs(table)
    turned = _is_turned(table, mapping, bool(pairs))
    if stray := mapping.label or (mapping.image if turned else mapping.worker):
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
    if not keys and (mapping.layout or ROW_NUMBER in stated):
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
    voting = [answer for _, answer in pairs] or _voting(table, taken)
    if (not voting and (mapping.format or mapping.layout)) or table.is_map:
        voting = [index for index in range(len(table.columns)) if index not in taken]
    if not voting or not keys:
        raise NotVotes(f"{table.name}: No columns hold workers' answers.")
    names = {index: table.columns[index] for index in voting}
    asked = {} if pairs else _questions(table, voting)
    if turned and not asked:
        asked = _form_questions(table, voting)
        names = asked.popitem()[1] if len(asked) == 1 else names
    if asked or mapping.question:
        question = _choose(table, list(asked), mapping)
        names, resolved = asked[question], replace(resolved, question=question)
    voting = list(names)
    if not (mapping.format or mapping.layout) and _are_counts(table, voting):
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
    is_gap = gap_test(mapping, _GAPS)

    def answers(index: int) -> Getter:
        cells = Question("", {0: column(index)}, separator=BETWEEN).answers(0, mapping)
        return translated(cells, lambda cell: UNASKED if is_gap(cell) else cell)

    row_key = translated(
        joined([column(i) for i in keys]), lambda text: "" if text in ("Total", "TOTAL") else text
    )
    name = items.names_of(table, keys)
    if turned:
        slots = [Slot(constant(names[i]), answers(i), worker=row_key) for i in voting]
        layout = f"A wide table: a row per worker in {name}, and {len(voting):,} columns of images."
        return Plan(table, layout, slots, resolved, list(asked))
    workers = [column(worker) for worker, _ in pairs] or [constant(names[i]) for i in voting]
    picture, truth = optional(table, resolved.picture), optional(table, resolved.truth)
    slots = [
        Slot(row_key, answers(i), 0, worker, picture, truth)
        for i, worker in zip(voting, workers, strict=True)
    ]
    what = "pairs of a worker and an answer" if pairs else "columns of workers"
    layout = f"A wide table: a row per image in {name}, and {len(voting):,} {what}."
    return Plan(table, layout, slots, replace(resolved, image=items.image_field(table, keys)), list(asked))


def _is_turned(table: Table, mapping: Mapping, has_pairs: bool) -> bool:
    """Whether each row is a worker's. Where nothing shows it, this asks."""
    if mapping.layout:
        return mapping.layout == "row-per-worker"
    if mapping.image or mapping.worker or has_pairs:
        return bool(mapping.worker and not mapping.image)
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
    if _ID.search(table.columns[0]) or _SUMMARY.search(table.keys[0]) or table.keys[0].startswith("unnamed"):
        return False
    # Numbered images, workers and labels overlap too, but then two of three columns tell all rows apart.
    is_long = any(items.distinct(table, pair) == len(table.sample) for pair in ([0, 1], [0, 2], [1, 2]))
    return len(said) > 3 or len(table.sample) < 8 or not is_long


def _check_gaps(table: Table, voting: list[int], mapping: Mapping) -> None:
    """Snorkel writes -1 for no vote, and surveys -99. On a scale from -1 to 1 it is a choice."""
    said = {whole_number(cell) or cell for index in voting for cell in set(table.sample[index])}
    negative = [cell for cell in said if cell.startswith("-") and cell not in _GAPS]
    if mapping.no_vote or len(negative) != 1 or negative[0] in (mapping.answers or ()):
        return
    is_numbers = len(others := said - _GAPS - {*negative}) > 1 and all(map(str.isdecimal, others))
    if re.fullmatch("-9+", negative[0]) or (negative == ["-1"] and is_numbers and said.isdisjoint(_GAPS)):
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
    if not questions:
        raise InputError(
            f"{table.name}: This wide table has one question, and none called {quoted(mapping.question)}."
        )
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
        and (name or not (table.has_header and table.columns[index].startswith("column ")))
        and not (name in ROLE_OF or name.startswith("unnamed") or _ID.search(table.columns[index]))
        and not (REMARKS.search(name) or _SUMMARY.search(name))
        and not (
            (ROLE_OF.get(name.removesuffix("s")) or "responses" in name) and table.sample[index][0][:1] == "["
        )
        and "responses" not in table.columns[index].split(".")[1:]
    }
    columns_with = Counter(value for values in said.values() for value in values)
    common = {value for value, count in columns_with.items() if count > 1}
    common |= {value for pair in PAIRS if common.intersection(pair) for value in pair}
    # Row numbers share 1, 2 and 3 with the answers, but little else.
    sharing = {i for i, values in said.items() if values and len(values & common) >= len(values) / 4}
    shapes = {index: _SHAPE.sub("#", table.columns[index].casefold()).removesuffix(" (#)") for index in said}
    alike = Counter(shapes.values())
    voting = [i for i in said if i in sharing or alike[shapes[i]] > 1 or not said[i]]
    if not any(said[index] for index in voting):
        # Too few rows to share anything: only a named image column speaks for the wide form.
        few = len(table.sample) < 4 and table.playing("image") and not table.playing("label")
        return list(said) if few else []
    return voting if sum(bool(said[index]) for index in voting) > 1 or not table.playing("label") else []
