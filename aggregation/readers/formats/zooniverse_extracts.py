"""The tables that Zooniverse's aggregation tool extracts: a row for each task, or for each choice in a survey."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from aggregation.readers.cells import whole_number
from aggregation.readers.formats import flat
from aggregation.readers.formats.zooniverse import without_address
from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.records import as_cell
from aggregation.readers.table import Table

_OWN = {"image": "subject_id", "worker": "user_name", "time": "created_at", "assignment": "classification_id"}
#: The tool writes None where a question was not answered.
_NO_CHOICES = ("aggregation_version", "None")


def claims(table: Table) -> bool:
    return table.has("subjectid", "task") and table.find("extractor", "reducer") is not None


def plan(table: Table, mapping: Mapping) -> Plan:
    if table.find("extractor") is None:
        raise table.not_votes("These are Zooniverse's reduced counts, not votes. Use the extracts.")
    return flat.plan(table.with_records(_classifications(table)), "Zooniverse extracts", mapping)


def _classifications(table: Table) -> Iterator[tuple[int, dict[str, str]]]:
    own = {field: table.named(name, field) for field, name in _OWN.items()}
    task, extractor, workflow = (table.named(n, "question") for n in ("task", "extractor", "workflow_id"))
    data = {i: name for i, name in table.prefixed("data", ".").items() if name not in _NO_CHOICES}
    first = table.sample[workflow][0]
    rows = ((number, list(map(str.strip, record.values()))) for number, record in table.records())
    for _, group in groupby(rows, lambda numbered: numbered[1][own["assignment"]]):
        ticks: dict[str, list[str]] = defaultdict(list)
        for _, row in (members := list(group)):
            # T0 is the first task of every workflow, and a different question in each.
            name = flat.ANSWER + (row[task] if row[workflow] == first else f"{row[workflow]}: {row[task]}")
            if row[extractor] == "question_extractor":
                ticks[name] += [choice for index, choice in data.items() if whole_number(row[index]) == "1"]
            elif row[extractor] == "survey_extractor":
                ticks[name] += [row[index] for index, field in data.items() if field == "choice"]
        number, row = members[0]
        record = {field: row[index] for field, index in own.items()}
        record["worker"] = without_address(record["worker"])
        yield number, record | {name: as_cell(said) for name, said in ticks.items()}
