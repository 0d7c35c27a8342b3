"""Features files: an .npz with `image`, the keys, `features`, a row of numbers for each, and optionally `model`."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from aggregation.errors import InputError
from aggregation.evidence.inputs import Rows
from aggregation.evidence.vectors import Vectors, as_floats, as_keys, stacked
from aggregation.pixels import DEFAULT_MODEL
from aggregation.pixels.weights import DEFAULT_SPLIT
from aggregation.readers import Limits

#: The most features for an image. Fitting a model to them takes memory as the square of their number.
MAX_WIDTH = 16_384
#: Sparse features pack unusually well, so a file that holds up to this many bytes is free of the limit on growth.
_HARMLESS = 32 * 1024**2

_HOW = "Write it with numpy.savez(path, image=keys, features=rows)."
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    RuntimeError,
    SyntaxError,
    TypeError,
    tokenize.TokenError,
)


def read_features(source: Any, name: str | None = None, *, limits: Limits | None = None) -> Vectors:
    """From the path of an .npz, or a mapping of key to vector. The values keep their precision."""
    if isinstance(source, Vectors):
        return source
    if isinstance(source, str | os.PathLike):
        name = name or os.fspath(source)
        return _from_arrays(name, *_read_file(Path(source), name, limits or Limits.from_environment()))
    name = name or "features"
    if not isinstance(source, Mapping):
        raise InputError(
            "Features come from an .npz file or a mapping of key to vector, "
            f"not from {type(source).__name__}."
        )
    if len(source) < 10 and {"image", "features"} <= set(source):  # What numpy.load gives.
        keys = np.asarray(source["image"])
        rows = source["features"]
        if not isinstance(rows, np.ndarray) and keys.shape == (len(rows),):
            rows = stacked(name, keys.tolist(), rows)
        return _from_arrays(name, keys, np.asarray(rows), source.get("model", ""))
    texts = as_keys(name, source)
    values = stacked(name, texts, list(source.values()))
    _check_width(name, values.shape[1])
    return Vectors(name, texts, values, getattr(source, "model", ""))


def by_model(rows: Rows, model: str) -> list[Rows]:
    """The default pair's features as each model's own, so that the wider one does not outweigh the other."""
    if model != DEFAULT_MODEL or rows.values.shape[1] <= DEFAULT_SPLIT:
        return [rows]
    return [Rows(rows.images, part) for part in np.split(rows.values, [DEFAULT_SPLIT], axis=1)]


def is_features(path: Path) -> bool:
    """Whether a file is an .npz, by the name of its first member."""
    with path.open("rb") as stream:
        head = stream.read(512)
    return head.startswith(b"PK\3\4") and head[30:][: int.from_bytes(head[26:28], "little")].endswith(b".npy")


def write_features(file: IO[bytes], features: Mapping[str, NDArray[Any]], model: str = "") -> None:
    keys, rows = np.array(list(features), dtype=str), np.array(list(features.values()))
    np.savez(file, image=keys, features=rows, model=model)


def _from_arrays(name: str, keys: NDArray[Any], values: NDArray[Any], model: Any = "") -> Vectors:
    _check_layout(name, keys, values)
    named = np.asarray(model)
    if named.size != 1 or named.dtype.kind not in "US":
        raise InputError(f"{name}: `model` must be one text, the name of what made the features.")
    rows = as_floats(values.reshape(len(keys), -1))
    return Vectors(name, as_keys(name, keys.tolist()), rows, *as_keys(name, [named.item()]))


def _check_layout(name: str, keys: NDArray[Any], values: NDArray[Any]) -> None:
    """Reads only the arrays' shapes and types."""
    if keys.ndim != 1 or keys.dtype.kind not in "USTOiuf":
        raise InputError(f"{name}: `image` must be a list of keys, not {keys.dtype} of shape {keys.shape}.")
    if values.dtype.kind not in "fiub":
        raise InputError(f"{name}: `features` must be numbers, not {values.dtype}.")
    if len(keys) and (values.ndim < 2 or values.size not in [len(values) * n for n in values.shape[1:] if n]):
        raise InputError(f"{name}: `features` needs a row for each image, and has the shape {values.shape}.")
    if values.shape[:1] != keys.shape:
        rows = len(values) if values.ndim else 0
        raise InputError(f"{name}: `image` has {len(keys):,} keys, and `features` has {rows:,} rows.")
    if not len(keys):
        raise InputError(f"{name}: It holds no images.")
    _check_width(name, values.size // len(keys))


def _check_width(name: str, width: int) -> None:
    if width > MAX_WIDTH:
        raise InputError(f"{name}: {width:,} features for an image are past the limit of {MAX_WIDTH:,}.")


def _read_file(path: Path, name: str, limits: Limits) -> list[NDArray[Any]]:
    """`image`, `features` and, if the file has it, `model`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    with file:
        head = file.read(6)
        if not head.startswith(b"PK"):
            kinds = {
                b"\x80": "a pickle, which is never opened",
                b"\x93": "one array with no keys",
                b"": "empty",
            }
            raise InputError(f"{name}: The file is {kinds.get(head[:1], 'not an .npz')}. {_HOW}")
        try:
            with zipfile.ZipFile(file) as archive:
                arrays = ["image", "features"] + (["model"] if "model.npy" in archive.namelist() else [])
                members = [_member(archive, name, array) for array in arrays]
                packed = path.stat().st_size
                size = max(packed, sum(member.file_size for member in members))
                if size > limits.file_bytes:
                    raise InputError(
                        f"{name}: It holds {size:,} bytes, which is past the limit of {limits.file_bytes:,}, "
                        "CROWDWEB_MAX_UPLOAD_BYTES."
                    )
                keys, values, *_ = (_outline(archive, member, name) for member in members)
                _check_layout(name, keys, values)
                if size > max(_HARMLESS, limits.growth * packed):
                    raise InputError(
                        f"{name}: It unpacks to more than {limits.growth:,} times its size, which is the limit. "
                        "Save it with numpy.savez, which does not pack it, or raise CROWDWEB_MAX_GROWTH."
                    )
                return [npy.read_array(archive.open(member), allow_pickle=False) for member in members]
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{name}: The file is damaged or cut short ({error}).") from None


def _member(archive: zipfile.ZipFile, name: str, array: str) -> zipfile.ZipInfo:
    names = archive.namelist()
    if f"{array}.npy" in names:
        member = archive.getinfo(f"{array}.npy")
        # zipfile stops these two at the stated size. Its other methods unpack a block whole, however large.
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and member.header_offset >= 0:
            return member
        raise InputError(f"{name}: The file is not packed as NumPy packs it. {_HOW}")
    if any(other.endswith(".pkl") for other in names):
        raise InputError(f"{name}: The file is a pickle, which is never opened. {_HOW}")
    has = ", ".join(other.removesuffix(".npy") for other in names[:5]) or "nothing"
    raise InputError(f"{name}: The file has no array `{array}`. It has: {has}. {_HOW}")


def _outline(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> NDArray[Any]:
    """An array of the shape and type that the header states, which takes no memory."""
    with archive.open(member) as stream:
        first_version = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        cure = (
            f"`{member.filename[:-4]}` is a pickle, which is never opened. Save it as text, with dtype=str."
            if member.filename != "features.npy"
            else "`features` is a pickle, which is never opened. NumPy makes one of ragged rows, "
            "so give every image a row of the same length."
        )
        raise InputError(f"{name}: {cure}")
    if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
        raise EOFError(f"{member.filename} is shorter than its shape {shape}")
    return np.broadcast_to(np.zeros((), dtype), shape)
