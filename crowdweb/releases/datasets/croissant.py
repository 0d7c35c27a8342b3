"""A training set in MLCommons' Croissant 1.0, by which dataset search engines and loaders find their way."""

from typing import Any

from crowdweb.core.downloads import plain_name
from crowdweb.releases.datasets import card
from crowdweb.releases.datasets.models import Dataset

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
_COLUMNS = {
    "key": "sc:Text",
    "label": "sc:Text",
    "probability": "sc:Float",
    "votes": "sc:Integer",
    "source": "sc:Text",
}


def describe(dataset: Dataset, digests: dict[str, str]) -> dict[str, Any]:
    """`digests` has the SHA-256 of each `NAME.parquet`, by the name of its split or as `missing`."""
    release = dataset.release
    assert release.frozen
    distribution, records = [], []
    for name, digest in digests.items():
        path = f"{name}.parquet"
        distribution.append(
            {"@type": "cr:FileObject", "@id": path, "name": path, "contentUrl": path}
            | {"encodingFormat": "application/x-parquet", "sha256": digest}
        )
        if name == "missing":
            records.append(
                _records(dataset, "missing-pictures", path, {"url": "sc:Text", "split": "sc:Text"})
            )
        else:
            distribution.append(
                {"@type": "cr:FileSet", "@id": f"{name}-pictures", "name": f"{name}-pictures"}
                | {"encodingFormat": "image/*", "includes": f"{name}/*/*"}
            )
            records.append(_records(dataset, name, path, {"file_name": "sc:Text"}))
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": plain_name(card.title(dataset)) or "training-set",
        "description": " ".join(
            filter(None, [release.card["description"], card.quality(dataset), card.how_split(dataset)])
        ),
        "datePublished": release.frozen.date().isoformat(),
        "version": f"{release.pk}.0.0",
        "citeAs": f"{card.title(dataset)}, labels with SHA-256 {release.csv_sha256}",
        "distribution": distribution,
        "recordSet": records,
    }


def _records(dataset: Dataset, name: str, path: str, own_columns: dict[str, str]) -> dict[str, Any]:
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column}",
            "name": column,
            "dataType": kind,
            "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
        }
        | ({"repeated": True} if column == "labels" else {})
        for column, kind in (
            own_columns | _COLUMNS | ({"labels": "sc:Text"} if dataset.has_tags else {})
        ).items()
        if dataset.has_column(column)
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
