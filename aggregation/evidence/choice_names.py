"""The choices that a user names: a list, a mapping of label to name, "cat,dog", or a table of `label,name`."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from aggregation.choices import fold
from aggregation.errors import InputError
from aggregation.readers import AUTOMATIC, Limits, as_text, open_table, quoted, unpack

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".jsonl", ".gz", ".zip")


class ChoiceName(NamedTuple):
    #: What votes, the expert and the result call the choice.
    label: str
    #: What a model of pictures and text reads.
    name: str
    definition: str = ""


def read_choices(source: Any) -> list[ChoiceName]:
    """In the order given. A choice with no name of its own is named by its label."""
    place, is_frame = "choices", hasattr(source, "columns")
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _names_a_file(source)):
        place = os.fspath(source)
        given = list(_from_table(place))
    elif isinstance(source, str):
        cells = next(csv.reader([" ".join(source.splitlines())], skipinitialspace=True), [])
        given = [ChoiceName(cell.strip(), "") for cell in cells if cell.strip()]
    elif hasattr(source, "items") and not is_frame:
        given = [ChoiceName(as_text(label), as_text(name)) for label, name in source.items()]
    elif isinstance(source, Iterable) and not isinstance(source, bytes | set) and not is_frame:
        given = [one if isinstance(one, ChoiceName) else ChoiceName(as_text(one), "") for one in source]
    else:
        raise InputError(
            "choices must be a list of names, or map each label to its name, such as {'0': 'dog', '1': 'cat'}, "
            f"not be a {type(source).__name__}."
        )
    most = Limits.from_environment().choices
    if not 2 <= len(given) <= most:
        raise InputError(f"{place}: Name from 2 to {most:,} choices, such as cat,dog, not {len(given):,}.")
    seen: set[str] = set()
    for number, choice in enumerate(given, 1):
        if not choice.label:
            raise InputError(f"{place}: Choice number {number:,} has no label.")
        if fold(choice.label) in seen:
            raise InputError(f"{place}: The choice {quoted(choice.label)} is given twice.")
        seen.add(fold(choice.label))
    return [choice._replace(name=choice.name or choice.label) for choice in given]


def _names_a_file(text: str) -> bool:
    # Unlike pathlib, os.path takes a text that is too long for a path.
    return text.lower().endswith(_TABLES) or (os.path.exists(text) and not Path(text).is_dir())  # noqa: PTH110


def _from_table(path: str) -> Iterable[ChoiceName]:
    for source in unpack(path, path, None, []):
        table = open_table(source, AUTOMATIC)
        name = table.find("name", "names", "words", "class_name")
        label = table.find("label", "choice", "class", "id", "wnid", "code")
        columns = name if label is None else label, name, table.spare("definition")
        if columns[0] is None:
            raise table.refusal(
                "The table needs a header with label and name, or one of them. "
                f"Its first row is: {', '.join(table.columns[:30])}."
            )
        yield from (ChoiceName(*row) for _, row in table.cells(*columns) if any(row))
