"""Tags in a plain table where an answer takes several rows: one for each tick, or for each tag with a yes or a no."""

from collections import defaultdict
from dataclasses import replace

from aggregation.readers import tags
from aggregation.readers.cells import BLANKS, tick_of
from aggregation.readers.contract import quoted
from aggregation.readers.items import distinct
from aggregation.readers.mapping import Mapping
from aggregation.readers.names import CONCEPT
from aggregation.readers.questions import Question
from aggregation.readers.table import Table
from aggregation.tags import spell_tags


def gathered(
    table: Table, question: Question, keys: list[int], mapping: Mapping
) -> tuple[Table, Mapping] | None:
    """A table with one answer a row, and its mapping, unless it is one already. `keys` are the image and the worker."""
    answer, said = question.inputs[0], set(question.sample(table))
    about = None
    if said and all(tick_of(cell) is not None for cell in said):
        named = (
            i for i, name in enumerate(table.keys) if CONCEPT.fullmatch(name) and i not in (*keys, answer)
        )
        about = table.lookup(mapping.synset_column) if mapping.synset_column else table.spare("synset_column")
        about = next(named, None) if about is None else about
    keys = keys + [i for role in ("assignment", "synset_column") for i in table.playing(role) if i != about]
    if about is None:
        listed = replace(question, separator=tags.separator(table, question))
        has_lists = any(cell[0] in "[{" or len(listed.ticks(cell) or ()) > 1 for cell in said)
        if has_lists or distinct(table, [*keys, answer]) == distinct(table, keys):
            return None

    first: dict[tuple[str, ...], tuple[int, list[str]]] = {}
    ticks: dict[tuple[str, ...], dict[str, bool]] = defaultdict(dict)
    for chunk in table.chunks():
        for place, owner in enumerate(zip(*(chunk[index] for index in keys), strict=True)):
            cell, number = chunk[answer][place], chunk.numbers[place]
            if about is not None and cell in BLANKS:
                continue
            tag, tick = (cell, True) if about is None else (chunk[about][place], tick_of(cell))
            if tick is None:
                raise table.error(number, f"{quoted(cell)} is neither a yes nor a no.")
            first.setdefault(owner, (number, chunk.row(place)))
            ticks[owner] |= {} if tag in BLANKS else {tag: tick}

    def record(owner: tuple[str, ...]) -> dict[str, str]:
        cells = dict(zip(table.columns, first[owner][1], strict=False))
        cells[table.columns[answer]] = spell_tags(tag for tag, tick in ticks[owner].items() if tick)
        if about is not None:
            cells.pop(table.columns[about], None)
            cells["shown"] = spell_tags(ticks[owner])
        return cells

    answers = Table.from_records(
        table.name, ((first[owner][0], record(owner)) for owner in first), table.notes
    )
    return answers, mapping if about is None else replace(mapping, synset_column=None)
