"""SageMaker Ground Truth's output manifest, recognised only to say why it cannot be used."""

from aggregation.readers.mapping import Mapping
from aggregation.readers.plan import Plan
from aggregation.readers.table import Table


def claims(table: Table) -> bool:
    described = any("-metadata." in name for name in table.columns)
    return described and table.find("source-ref", "source") is not None and not table.playing("worker")


def plan(table: Table, mapping: Mapping) -> Plan:
    raise table.not_votes(
        "This SageMaker manifest holds consolidated labels, not votes: no row says what a worker chose."
    )
