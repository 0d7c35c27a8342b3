"""The workers' table as CSV."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from django.http import StreamingHttpResponse

from aggregation.votes import Ints
from crowdweb.core import downloads
from crowdweb.review.workers.roster import Roster
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset

COLUMNS = (
    *("worker", "votes", "weight", "agreement", "expert_votes", "expert_agreement", "sensitivity"),
    *("specificity", "pace", "flags", "evidence", "excluded", "reason"),
)
_CHUNK = 2000
_NONE = np.empty(0, dtype=np.int64)


def as_csv(
    synset: Synset, roster: Roster | None = None, rows: Ints = _NONE, whole: bool = True
) -> StreamingHttpResponse:
    """The `whole` table also has a row for each excluded worker whom the run did not see."""
    exclusions = {exclusion.worker_id: exclusion for exclusion in synset.exclusions.select_related("worker")}

    def cells(record: dict[str, Any]) -> list[Any]:
        record |= {
            "flags": "; ".join(flag["title"] for flag in record["flags"]),
            "evidence": " ".join(flag["evidence"] for flag in record["flags"]),
            "excluded": "true" if record["id"] in exclusions else "false",
            "reason": exclusions.pop(record["id"]).reason if record["id"] in exclusions else "",
        }
        return downloads.escape_row(record.get(name) for name in COLUMNS)

    def chunks() -> Iterator[list[list[Any]]]:
        if roster:
            for some in bulk.pieces(rows, _CHUNK):
                yield [cells(record) for record in roster.records(some)]
        if whole:
            rest = [{"id": pk, "worker": row.worker.key, "flags": []} for pk, row in exclusions.items()]
            yield [cells(record) for record in rest]

    return downloads.download(downloads.csv_chunks(COLUMNS, chunks()), f"{synset.name} workers", "csv")
