"""A training set's column types, told to each loader in its own way: Parquet, Hugging Face's card, and Croissant.

Left to guess, mlcroissant reads the key 0000 as 0, and Hugging Face reads a column of dates as times.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import Any

from crowdweb.core.downloads import plain_name
from crowdweb.releases.datasets.entries import column_types
from crowdweb.releases.datasets.models import Dataset

_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d[\d:.]*(Z|[+-][\d:]+)?)?")
#: Hugging Face guesses the types anew for each so many bytes.
_BATCH_BYTES = 10 << 20
_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_CROISSANT_TYPES = {"string": "sc:Text", "float64": "sc:Float", "int64": "sc:Integer"}


def has_times(dataset: Dataset, lists: Iterable[Path]) -> bool:
    """Whether Hugging Face could take labels, keys or metadata in these JSON Lines for times, despite the card."""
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


def as_parquet(dataset: Dataset, name: str, lines: Path) -> Path:
    """A split's list, or the list `missing`."""
    import polars as pl  # Slow to import, and few requests need it.

    def in_polars(kind: Any) -> Any:
        if isinstance(kind, list):
            return pl.List(in_polars(kind[0]))
        if isinstance(kind, dict):
            return pl.Struct({field: in_polars(own) for field, own in kind.items()})
        return {"string": pl.String, "float64": pl.Float64, "int64": pl.Int64}[kind]

    schema = in_polars(dict.fromkeys(_own_columns(name), "string") | column_types(dataset)).to_schema()
    table = lines.with_suffix(".parquet")
    pl.scan_ndjson(lines, schema=schema, low_memory=True).sink_parquet(table, row_group_size=10_000)
    return table


def hugging_face_config(dataset: Dataset) -> dict[str, Any]:
    """With the classes, so that they have the same numbers in every split."""

    def feature(name: str, kind: Any) -> dict[str, Any]:
        if isinstance(kind, dict):
            return {"name": name, "struct": list(starmap(feature, kind.items()))}
        if isinstance(kind, list):
            item = feature(name, kind[0])
            return {"name": name, "list": item.get("struct") or item["dtype"]}
        return {"name": name, "dtype": kind}

    types = {"image": "image"} | column_types(dataset)
    features = {name: feature(name, kind) for name, kind in types.items()}
    name, holder = ("labels", "list") if dataset.has_tags else ("label", "dtype")
    features[name][holder] = {"class_label": {"names": dataset.classes}}
    return {"config_name": "default", "features": list(features.values())}


def croissant(dataset: Dataset, description: str, digests: dict[str, str]) -> dict[str, Any]:
    """In MLCommons' Croissant 1.0. `digests` has the SHA-256 of each list's Parquet file, by the list's name."""
    release, distribution = dataset.release, []
    assert release.frozen
    for name, digest in digests.items():
        path = f"{name}.parquet"
        distribution.append(
            {"@type": "cr:FileObject", "@id": path, "name": path, "contentUrl": path}
            | {"encodingFormat": "application/x-parquet", "sha256": digest}
        )
        if name != "missing":
            distribution.append(
                {"@type": "cr:FileSet", "@id": f"{name}-pictures", "name": f"{name}-pictures"}
                | {"encodingFormat": "image/*", "includes": f"{name}/*/*"}
            )
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": plain_name(dataset.title) or "training-set",
        "description": description,
        "datePublished": release.frozen.date().isoformat(),
        "version": f"{release.pk}.0.0",
        "citeAs": f"{dataset.title}, labels with SHA-256 {release.csv_sha256}",
        "distribution": distribution,
        "recordSet": [_record_set(dataset, name) for name in digests],
    }


def _record_set(dataset: Dataset, name: str) -> dict[str, Any]:
    title, path = "missing-pictures" if name == "missing" else name, f"{name}.parquet"
    types = column_types(dataset) | {"labels": "string"}
    label = "labels" if dataset.has_tags else "label"
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{title}/{column}",
            "name": column,
            "dataType": _CROISSANT_TYPES[types.get(column, "string")],
            "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
            **({"repeated": True} if column == "labels" else {}),
        }
        for column in (*_own_columns(name), "key", label, "probability", "votes", "source")
    ]
    return {"@type": "cr:RecordSet", "@id": title, "name": title, "field": fields}


def _own_columns(name: str) -> tuple[str, ...]:
    """Those that `Folders` adds to a list."""
    return ("split", "url") if name == "missing" else ("file_name",)
