"""A training set's lists as Parquet, for loaders that guess types in JSON and CSV.

mlcroissant reads the key 0000 as 0, and Hugging Face reads a column of dates as times, whatever the card says.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from crowdweb.releases.datasets.entries import MANY_CLASSES
from crowdweb.releases.datasets.models import Dataset

_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d[\d:.]*(Z|[+-][\d:]+)?)?")
#: Hugging Face guesses the types anew for each so many bytes.
_BATCH_BYTES = 10 << 20


def has_times(dataset: Dataset, lists: list[Path]) -> bool:
    """Whether Hugging Face could take the labels, keys or metadata in these JSON Lines for times."""
    texts = ["key", *dataset.fields]
    for path in lists:
        with path.open("rb") as file:
            times = Counter(
                name for record in map(json.loads, file) for name in texts if _TIME.fullmatch(record[name])
            )
            file.seek(0)
            needed = sum(1 for _ in file) if path.stat().st_size <= _BATCH_BYTES else 1
        if times["key"] >= needed or times.keys() - {"key"}:
            return True
    return any(map(_TIME.fullmatch, dataset.classes))


def as_parquet(dataset: Dataset, lines: Path, listed: bool) -> Path:
    """From JSON Lines of `Entry.metadata`, with `file_name`, or for images that are only `listed` `split` and `url`."""
    import polars as pl  # Slow to import, and few requests need it.

    schema: dict[str, Any] = dict.fromkeys(("split", "url") if listed else ("file_name",), pl.String)
    schema |= {"key": pl.String, "label": pl.String, "labels": pl.List(pl.String)}
    schema |= {"probability": pl.Float64, "votes": pl.Int64, "source": pl.String}
    schema |= dict.fromkeys(dataset.fields, pl.String)
    if len(dataset.classes) <= MANY_CLASSES:
        schema["probabilities"] = pl.Struct(dict.fromkeys(dataset.classes, pl.Float64))
    else:
        schema["probabilities"] = pl.List(pl.Struct({"label": pl.String, "probability": pl.Float64}))
        schema["other_probability"] = pl.Float64
    schema = {name: kind for name, kind in schema.items() if dataset.has_column(name)}
    table = lines.with_suffix(".parquet")
    pl.scan_ndjson(lines, schema=schema, low_memory=True).sink_parquet(table, row_group_size=10_000)
    return table
