"""What a notebook holds, as the file that the server takes, and the server's rows as a data frame."""

import io
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from aggregation import InputError
from aggregation.evidence import read_features
from aggregation.readers import as_text

#: A file's name, and its content.
Upload: TypeAlias = Iterator[tuple[str, IO[bytes]]]
_AT_ONCE = 5000


@contextmanager
def from_path(source: str | PathLike[str]) -> Upload:
    """A folder goes as a ZIP."""
    path = Path(source).expanduser()
    if not path.is_dir():
        with path.open("rb") as file:
            yield path.name, file
        return
    with tempfile.TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
            for entry in sorted(filter(Path.is_file, path.rglob("*"))):
                archive.write(entry, entry.relative_to(path))
        packed.seek(0)
        yield f"{path.resolve().name}.zip", packed


@contextmanager
def from_table(source: Any, name: str) -> Upload:
    """A path, or a pandas or Polars frame."""
    if isinstance(source, str | PathLike):
        with from_path(source) as upload:
            yield upload
    elif hasattr(source, "to_csv"):
        # A column of whole numbers with a gap in it has become floats, and 1.0 would be another label than 1.
        numbered = source.index.names == [None] and source.index.dtype.kind == "i"
        yield name, io.BytesIO(source.convert_dtypes().to_csv(index=not numbered).encode())
    elif hasattr(source, "write_csv"):
        yield name, io.BytesIO(source.write_csv().encode())
    else:
        raise InputError(f"Give a path, or a pandas or Polars frame, not a {type(source).__name__}.")


@contextmanager
def from_features(source: str | PathLike[str] | Mapping[Any, Any]) -> Upload:
    if isinstance(source, str | PathLike):
        with from_path(source) as upload:
            yield upload
        return
    found = read_features(source)
    with tempfile.TemporaryFile() as file:
        np.savez(file, image=np.array(found.keys, dtype=str), features=found.values, model=found.model)
        file.seek(0)
        yield "features.npz", file


def as_batches(labels: Any, value: str) -> Iterator[list[dict[str, str]]]:
    """A mapping or a pandas series of image → something, as the API lists it: one list for each request."""
    items = [{"image": as_text(image), value: as_text(given)} for image, given in labels.items()]
    return (items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE))


def as_frame(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Any:
    """`columns` are those of a frame with no rows."""
    try:
        import pandas
    except ImportError:
        raise InputError("A data frame needs pandas. Run: pip install pandas") from None
    found = list(rows)
    return pandas.DataFrame(found, columns=None if found else columns)
