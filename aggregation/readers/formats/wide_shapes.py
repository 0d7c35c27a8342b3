"""Whether a table is wide, and whether its rows are images or workers."""

import re
from collections import Counter
from itertools import chain
from statistics import pvariance

from aggregation.readers.cells import meaning
from aggregation.readers.formats import wide_columns
from aggregation.readers.formats.wide_columns import ID, SUMMARY
from aggregation.readers.mapping import LAYOUTS, Mapping
from aggregation.readers.names import (
    is_email,
    is_known,
    is_picture,
    is_question,
    is_time,
    names_image,
    numbered,
    role_of,
)
from aggregation.readers.plan import mostly
from aggregation.readers.table import Table

_PERSON = re.compile("e?mail(address)?|respondent(id)?|(whatis)?(your)?(full)?name")


def is_wide(table: Table) -> bool:
    if pairs(table) or is_matrix(table) or (table.is_map and not any(map(is_known, table.columns))):
        return True
    if workers := row_workers(table):
        # In a long table whose other columns have unknown names, each worker has many rows.
        few_rows = table.distinct(*workers) >= len(table.sample) / 2 - 1
        voting = wide_columns.voting(table, workers)
        return len(voting) > 1 and ((few_rows and not table.playing("label")) or _are_images(table, voting))
    keys = key_column(table)
    if table.playing("worker") or not table.has_header or not keys:
        return False
    if wide_columns.numbered_raters(table, keys):
        return True
    # In a long table whose columns have unknown names, each image has many rows.
    different = table.distinct(*keys, *table.playing("synset_column"))
    voting = wide_columns.voting(table, keys)
    if table.has("probability") and table.playing("label"):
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
        has_own_rows = table.distinct(*worker) > len(table.sample) / 2
        return is_claimed or (has_own_rows and len(wide_columns.voting(table, worker)) > 1)
    return is_claimed


def is_turned(table: Table, mapping: Mapping, has_pairs: bool) -> bool:
    """Whether each row is a worker's. Where nothing shows it, this asks."""
    if mapping.layout:
        return mapping.layout == "row-per-worker"
    if mapping.image or mapping.worker or mapping.raters or has_pairs:
        return bool(mapping.worker and not (mapping.image or mapping.raters))
    if table.is_map and not mostly(names_image, table.values(0)) and not row_workers(table):
        # peerannot numbers both, and has the images outside.
        if not (mapping.format or all(map(str.isdigit, [*table.values(0), *table.columns[1:]]))):
            problem = "Nothing shows whether the JSON's outer keys are images or workers. They are its rows."
            raise table.ask(problem, "layout", LAYOUTS[1:])
    elif is_matrix(table):
        problem = "All columns hold answers, and none names an image or a worker."
        raise table.ask(problem, "layout", LAYOUTS[1:])
    return bool(row_workers(table))


def is_matrix(table: Table) -> bool:
    """Whether no column can be the keys, because each holds the same few answers as the others."""
    has_index = table.has_header and not table.keys[0]
    if table.is_map or has_index or len(table.columns) < 3 or any(map(is_known, table.columns)):
        return False
    said = [set(map(meaning, set(table.values(i)))) for i in table.indices]
    shared = {value for value, count in Counter(chain(*said)).items() if count > 1}
    if any(len(values & shared) <= len(values) * 0.6 for values in said if values):
        return False
    if ID.search(table.columns[0]) or SUMMARY.search(table.keys[0]) or table.keys[0].startswith("unnamed"):
        return False
    # Numbered images, workers and labels overlap too, but then two of three columns tell all rows apart.
    is_long = any(table.distinct(*pair) == len(table.sample) for pair in ([0, 1], [0, 2], [1, 2]))
    return len(said) > 3 or len(table.sample) < 8 or not is_long


def check_not_counts(table: Table, voting: list[int]) -> None:
    if _are_counts(table, voting):
        problem = "The rows have about the same sum, so the columns seem to be counts for each class"
        raise table.ask(f"{problem}, not votes.", "layout", ["row-per-image"])


def _are_counts(table: Table, voting: list[int]) -> bool:
    rows = list(zip(*(table.sample[index] for index in voting), strict=True))
    are_numbers = all(cell.isdecimal() and len(cell) < 9 for row in rows for cell in row)
    if not are_numbers or len(rows) < (10 if len(voting) < 3 else 5):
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
    named = [index for index in columns if names_image(table.columns[index])]
    return len(named) >= max(2, len(columns) / 2) and not is_picture(table.sample[named[0]][0])


def row_workers(table: Table) -> list[int]:
    """The workers' column, if each row is a worker's. An online form may have only a time to tell them by."""
    if table.playing("image") or table.playing("worker"):
        return [] if table.playing("image") else table.playing("worker")[:1]
    columns = table.indices
    people = [i for i in columns[:20] if mostly(is_email, table.values(i))]
    people += [i for i in columns[:20] if _PERSON.fullmatch(table.keys[i])]
    is_form = table.keys[0] in ("timestamp", "respondent") or table.has("Completion time")
    is_form |= mostly(is_question, table.columns) or (bool(people) and mostly(is_time, table.values(0)))
    has_pictures = any(mostly(is_picture, table.values(i)) for i in columns[:10])
    if not _are_images(table, list(columns)) and (has_pictures or not is_form):
        return []
    # Microsoft Forms writes "anonymous" for all who did not sign in.
    rows = len(table.sample)
    people = [i for i in people if table.distinct(i) > rows / 2 and len(table.values(i)) > 0.75 * rows]
    return people[:1] or ([] if names_image(table.columns[0]) or is_question(table.columns[0]) else [0])


def key_column(table: Table) -> list[int]:
    """The image's column by its name, else the one with pictures or the outermost one in which nothing repeats."""
    if found := table.playing("image"):
        return found[:1]
    filled = table.filled(table.indices)
    pictures = [index for index in filled[:10] if is_picture(table.values(index)[0])]
    unique = [i for i in pictures + filled[:1] + filled[-1:] if table.distinct(i) >= 0.9 * len(table.sample)]
    return unique[:1] if len(table.sample) > 1 else []


def pairs(table: Table) -> list[tuple[int, int]]:
    """The columns of worker1, label1, worker2, label2 and so on."""
    found: dict[str, dict[int, int]] = {"worker": {}, "label": {}}
    for index, name in enumerate(table.columns):
        if parts := numbered(name.lower()):
            found.get(role_of(parts[0].replace("N", "")) or "", {})[parts[1]] = index
    workers, labels = found.values()
    if len(workers) < 2 or workers.keys() != labels.keys():
        return []
    return [(workers[number], labels[number]) for number in sorted(workers)]
