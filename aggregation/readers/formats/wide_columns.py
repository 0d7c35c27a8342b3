"""Which of a wide table's columns hold workers' answers, and to which questions."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np

from aggregation.choices import PAIRS, fold
from aggregation.readers.cells import BLANKS, GAP_WORDS, are_ticks, meaning, tick_of, whole_number
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import ROLE_OF, key, role_of
from aggregation.readers.questions import REMARKS
from aggregation.readers.table import Table

#: Question → column → worker.
Questions = dict[str, dict[int, str]]

GAPS = BLANKS | GAP_WORDS
ID = re.compile(r"(^|[\W_])id$", re.IGNORECASE)
SUMMARY = re.compile(
    "majority|consensus|agreement|final|aggregat|truth|predict"
    "|^(total|sum|mean|median|mode|average|avg|std|count|votes|expert|index|width|height|size|probability|confidence)$"
)
#: What differs between the names of columns that are alike.
_SHAPE = re.compile(r"\[.*\]$|\S+\.(jpe?g|png|gif|webp)\b|[0-9]+|(?<=[\W_])\w$")
_PERSON = (
    "rater|annotator|annot|worker|reader|grader|coder|judge|labell?er|observer|reviewer|assessor|scorer|voter"
    "|evaluator|expert|[a-z]{2,12}ologist|doctor|clinician|resident|nurse|novice|student|participant|volunteer|user"
)
#: rater_1, Annotator2, reader B, graderC or R1, anywhere in a column's name.
_RATER = re.compile(
    rf"((?i:(?<![a-z])({_PERSON}))([\W_]*\d+|[\W_]+[A-Za-z]|[A-Z])|(?<![^\W_])R\d+)(?![^\W_](?<![A-Z])|[A-Z](?![a-z]))"
)
_NAMED_RATER = re.compile(rf"(?i)({_PERSON})[\W_]+[^\W_]+")
#: What says of an image whether it is so, and is nobody's name.
_FLAG = re.compile(r"(?i:is|has)([\W_]|[A-Z])")
_NUMBER = re.compile(r"[-+]?[0-9]*[.,]?[0-9]+(e[-+]?[0-9]+)?")
#: The ways to part a column's name in two: R1:Crack, Crack (R1), ann_big_cat, crack2.
_HALVES = (
    *(rf"((?:[^\W_]+[\W_]+){{{words}}}[^\W_]+)[\W_]+(.+?)\)?" for words in range(3)),
    *(rf"(.+?)[\W_]+([^\W_]+(?:[\W_]+[^\W_]+){{{words}}})\W*" for words in range(3)),
    r"(\D+)(\d+)",
    r"(.+?)\s*[:|/(]\s*(.+?)\)?",
)


def voting(table: Table, taken: list[int]) -> list[int]:
    """The columns that share their answers with others, or are named like those that do."""
    if not taken:
        return []
    said = {
        index: _said(table, index)
        for index, name in enumerate(table.keys)
        if index not in taken
        and not _is_nameless(table, index)
        and not (name in ROLE_OF or ID.search(table.columns[index]))
        and not _is_aside(name)
        and not _lists_votes(table, index)
    }
    columns_with = Counter(value for values in said.values() for value in values)
    common = {value for value, count in columns_with.items() if count > 1}
    common |= {value for pair in PAIRS if common.intersection(pair) for value in pair}
    # Row numbers share 1, 2 and 3 with the answers, but little else.
    sharing = {i for i, values in said.items() if values and len(values & common) >= len(values) / 4}
    shapes = {index: _shape(table, index) for index in said}
    alike = Counter(shapes.values())
    found = [i for i in said if i in sharing or alike[shapes[i]] > 1 or not said[i]]
    if not any(said[index] for index in found):
        # Too few rows to share anything: only a named image column speaks for the wide form.
        few = len(table.sample) < 4 and table.playing("image") and not table.playing("label")
        return list(said) if few else []
    return found if sum(bool(said[index]) for index in found) > 1 or not table.playing("label") else []


def numbered_raters(table: Table, taken: list[int]) -> Questions:
    """The columns such as rater_1 or rater_1_rust. Where some are named so, the others describe the image."""
    found: Questions = defaultdict(dict)
    for index, name in enumerate(table.columns):
        rater = index not in taken and _RATER.search(name)
        # R1 may be a radius too.
        if rater and (rater[2] or not _has_many_values(table, index)):
            what = f"{name[: rater.start()]} {name[rater.end() :]}".strip(" _-.:|/()[]")
            # A header that repeats a name has a number after the second: that is no question.
            found["" if what.isdecimal() else what][index] = name if what.isdecimal() else rater[0]
    return {what: columns for what, columns in found.items() if len(columns) > 1}


def raters(table: Table, taken: list[int], mapping: Mapping) -> Questions:
    """For a table with a row for each image. Its only question may have no name."""
    if mapping.raters:
        columns = _stated(table, taken, mapping.raters)
        found = _grid(table, columns, mapping) if mapping.question or mapping.tags else {}
        return found or {"": named(table, columns)}
    if found := numbered_raters(table, taken):
        if "" in found:
            others = [i for i in voting(table, taken) if not any(i in own for own in found.values())]
            found[""] = named(table, _with_colleagues(table, list(found[""]), others))
        return found
    columns = _without_measurements(table, voting(table, taken))
    if found := _grid(table, columns, mapping):
        return found
    if len(people := [i for i in columns if _NAMED_RATER.fullmatch(table.columns[i])]) > 1:
        return {"": named(table, people)}
    _check_one_group(table, columns, taken)
    return {"": named(table, columns)}


def likely_questions(table: Table, questions: Questions) -> list[str]:
    """Beside rater_1, a column such as rater_1_seconds says more about that answer."""
    if "" in questions:
        return [""]
    asked = [name for name in questions if not _is_aside(key(name)) or key(name) in ("size", "count")]
    answers = [name for name in asked if role_of(name) == "label"]
    others = [name for name in asked if role_of(name) not in ("label", "time", "seconds")]
    return answers + others if answers or others else list(questions)


def _is_nameless(table: Table, index: int) -> bool:
    """Whether the header has a gap here, also one that pandas or Polars has filled."""
    name, column = table.keys[index], table.columns[index]
    is_gap = not name and table.has_header and column.startswith("column ")
    return is_gap or name.startswith("unnamed") or column.startswith(("_duplicated_", "__index_level_"))


def _lists_votes(table: Table, index: int) -> bool:
    """As `labels` or Argilla's `responses` do. Such a table has many votes in a row, and yet is not wide."""
    name = table.keys[index]
    is_plural = name.removesuffix("s") in ROLE_OF or "responses" in name
    is_list = table.sample[index][0].startswith("[")
    return (is_plural and is_list) or "responses" in table.columns[index].split(".")[1:]


def _is_aside(name: str) -> bool:
    return bool(REMARKS.search(name) or SUMMARY.search(name))


def _has_many_values(table: Table, index: int) -> bool:
    said = _said(table, index)
    fractions = [value for value in said if _NUMBER.fullmatch(value) and not whole_number(value)]
    return len(said) > 11 or len(fractions) > len(table.sample) / 2


def _with_colleagues(table: Table, numbered: list[int], others: list[int]) -> list[int]:
    """A column that is named otherwise, and answers as the numbered raters do, may be one more or a summary."""
    people = (index for index in others if _NAMED_RATER.fullmatch(table.columns[index]))
    columns = sorted([*numbered, *(i for i in people if _said(table, i) & _said(table, numbered[0]))])
    answers = set().union(*(_said(table, index) for index in columns))
    answering = (index for index in others if index not in columns and _said(table, index) <= answers)
    alike = [index for index in answering if _kappa(table, index, columns[:10]) > 0.45]
    if alike:
        problem = f"{', '.join(table.names(alike[:5]))} may be raters too, or say something else."
        raise table.ask(problem, "raters", [table.names(sorted(columns + alike)), table.names(columns)])
    return columns


def _kappa(table: Table, index: int, columns: list[int]) -> float:
    """How far a column agrees with some others beyond chance. A few rows show nothing."""
    rows = (pair for other in columns for pair in zip(table.sample[index], table.sample[other], strict=True))
    pairs = [(fold(own), fold(other)) for own, other in rows if own not in GAPS and other not in GAPS]
    if len(pairs) < 10 * len(columns):
        return 0
    own, other = (Counter(side) for side in zip(*pairs, strict=True))
    chance = sum(own[answer] * other[answer] for answer in own) / len(pairs) ** 2
    return (sum(a == b for a, b in pairs) / len(pairs) - chance) / (1 - chance) if chance < 1 else 0


def _said(table: Table, index: int) -> set[str]:
    return {meaning(value) for value in set(table.values(index)) - GAPS}


def _shape(table: Table, index: int) -> str:
    return _SHAPE.sub("#", table.columns[index].casefold()).removesuffix(" (#)")


def named(table: Table, columns: list[int]) -> dict[int, str]:
    return {index: table.columns[index] for index in columns}


def _stated(table: Table, taken: list[int], stated: tuple[str, ...]) -> list[int]:
    names = [n.strip() for text in stated for n in ([text] if text in table.columns else text.split(","))]
    columns = list(dict.fromkeys(table.named(name, "raters") for name in names if name))
    if used := [table.columns[index] for index in columns if index in taken]:
        others = [name for index, name in enumerate(table.columns) if index not in taken]
        raise table.ask(f"{used[0]} cannot be a rater's column, as it has another use.", "raters", others)
    return columns


def paired_names(table: Table, columns: list[int]) -> Questions:
    """The questions, if the columns' names pair each with the same few others, and each has answers of its own."""
    for found in _pairings(table, columns):
        said = [set().union(*(_said(table, index) for index in own)) for own in found.values()]
        if sum(map(len, said)) == len(set().union(*said)):
            return found
    return {}


def _pairings(table: Table, columns: list[int]) -> list[Questions]:
    """Where the columns' names have two parts that recur, both ways to take one part for the question."""
    halves = max((_halves(table, columns, pattern) for pattern in _HALVES), key=len)
    if len(halves) < max(4, len(columns) / 2):
        return []
    readings: list[Questions] = [defaultdict(dict), defaultdict(dict)]
    for index, (first, second) in halves.items():
        readings[0][second][index], readings[1][first][index] = first, second
    # Workers are numbered more often than questions are.
    return sorted(readings, key=_is_numbered)


def _halves(table: Table, columns: list[int], pattern: str) -> dict[int, tuple[str, ...]]:
    """The two parts of the columns' names, if most pairs of a first and a second part have a column."""
    halves = {i: match.groups() for i in columns if (match := re.fullmatch(pattern, table.columns[i]))}
    firsts, seconds = (Counter(parts[side] for parts in halves.values()) for side in (0, 1))
    halves = {i: parts for i, parts in halves.items() if min(firsts[parts[0]], seconds[parts[1]]) > 1}
    sizes = [len({parts[side] for parts in halves.values()}) for side in (0, 1)]
    return halves if min(sizes) > 1 and len(halves) >= 0.75 * sizes[0] * sizes[1] else {}


def _is_numbered(questions: Questions) -> bool:
    return any(re.search(r"\d", name) for name in questions)


def are_boxes(table: Table, questions: Questions) -> bool:
    """Whether there are several questions, and all are ticked or not."""
    said = {value for own in questions.values() for index in own for value in _said(table, index)}
    return len(questions) > 1 and are_ticks(said)


def or_tags(table: Table, questions: Questions) -> str:
    return " They can be read together, as tags (--tags)." * are_boxes(table, questions)


def tag_columns(table: Table, columns: list[int], mapping: Mapping) -> Questions:
    """The tags, where each worker has a box for each. Workers agree on a tag more than one worker's tags do."""
    readings = _pairings(table, columns) if mapping.tags else []
    if not (readings and are_boxes(table, readings[0])):
        return {}
    if _is_numbered(readings[1]) and not _is_numbered(readings[0]):
        return readings[0]
    ticks = {index: np.array([bool(tick_of(cell)) for cell in table.sample[index]]) for index in columns}

    def agreement(found: Questions) -> float:
        pairs = [(ticks[one], ticks[other]) for own in found.values() for one, other in pairwise(own)]
        either = sum((one | other).sum() for one, other in pairs)
        return sum((one & other).sum() for one, other in pairs) / (1 + either)

    worse, better = sorted(readings, key=agreement)
    return better if agreement(better) > agreement(worse) + 0.1 else {}


def _grid(table: Table, columns: list[int], mapping: Mapping) -> Questions:
    """The questions, where each worker has a column for each."""
    if not (readings := _pairings(table, columns)):
        return {}
    if mapping.question:
        wanted = key(mapping.question.partition("=")[0])
        return next((found for found in readings if wanted in map(key, found)), readings[0])
    if found := tag_columns(table, columns, mapping) or paired_names(table, columns):
        return found
    examples = ", ".join([table.columns[index] for own in readings[0].values() for index in own][:4])
    problem = f"Columns such as {examples} seem to be several workers' answers to several questions."
    problem += " Name any one of the tags." if mapping.tags else or_tags(table, readings[0])
    names = [name for found in readings if _is_numbered(found) == _is_numbered(readings[0]) for name in found]
    raise table.ask(problem, "question", names, "If each is a worker, name them with --raters.")


def _without_measurements(table: Table, columns: list[int]) -> list[int]:
    """Columns of many values that hardly ever equal another in their row, and that no worker gives as answers."""
    said = {index: _said(table, index) for index in columns}
    varied = [index for index in columns if _has_many_values(table, index)]
    flags = {index for index in columns if _FLAG.match(table.columns[index])}
    agreed, compared = Counter[int](), Counter[int]()
    for row in range(min(len(table.sample), 200) if varied else 0):
        cells = {index: cell for index in columns if (cell := table.sample[index][row]) not in GAPS}
        counts = Counter(cells.values())
        for index in cells.keys() & varied:
            agreed[index] += counts[cells[index]] - 1
            compared[index] += len(cells) - 1
    apart = {index for index in varied if agreed[index] < 0.15 * compared[index]}
    answers = set().union(*(values for index, values in said.items() if index not in apart))
    shapes = {_shape(table, index) for index in columns if index not in apart}
    strange = (index for index in apart if len(said[index] & answers) < len(said[index]) / 2)
    measures = {index for index in strange if _shape(table, index) not in shapes}
    kept = [index for index in columns if index not in measures | flags]
    return kept if sum(bool(said[index]) for index in kept) > 1 else columns


def _check_one_group(table: Table, columns: list[int], taken: list[int]) -> None:
    """Asks where groups of columns have no answer in common, or one that is left out only spells them otherwise."""
    groups: list[tuple[set[str], list[int]]] = []
    # Workers who each saw a few images need have no answer in common.
    for index in (index for index in columns if len(table.values(index)) > len(table.sample) / 2):
        said = _said(table, index)
        said |= {value for pair in PAIRS[:3] if said.intersection(pair) for value in pair}
        joined = [group for group in groups if group[0] & said]
        groups = [group for group in groups if not group[0] & said]
        members = sorted([index, *(member for _, own in joined for member in own)])
        groups.append((said.union(*(values for values, _ in joined)), members))
    answers = set().union(*(values for values, _ in groups))
    strays = [
        index
        for index, name in enumerate(table.keys)
        if name
        and not (index in columns or index in taken or name in ROLE_OF or _is_aside(name))
        and _is_respelled(_said(table, index), answers)
    ]
    options = [own for _, own in groups if len(own) > 1]
    if len(options) > 1 or (strays and options):
        options = sorted(options, key=len, reverse=True) if len(options) > 1 else [columns]
        problem = "Some columns have other answers than the rest, so it is not clear which are workers."
        raise table.ask(problem, "raters", [table.names(own) for own in [*options, sorted(columns + strays)]])


def _is_respelled(own: set[str], answers: set[str]) -> bool:
    """Whether one column has Y and N where the others have yes and no, or the reverse."""
    return len(own) > 1 and all(
        value.isalpha() and any(a.startswith(value) or value.startswith(a) for a in answers) for value in own
    )
