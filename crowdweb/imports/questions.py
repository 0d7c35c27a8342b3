"""Questions about where files go. A page shows each answer as a card, with pictures; the API names the field."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeAlias

from django.conf import settings

from aggregation import InputError
from aggregation.pixels import Entry
from aggregation.readers import NeedsChoice
from aggregation.readers.contract import ask, quoted, without_advice
from crowdweb.imports.models import Upload
from crowdweb.imports.pictures import decoding
from crowdweb.imports.pictures.targets import Candidate
from crowdweb.synsets.models import Image

#: What `synsets/_picture.html` needs of an image.
Tile: TypeAlias = dict[str, str]
_TILES = 4


def option(words: str, detail: str = "", tiles: Iterable[Tile] = (), **changes: Any) -> dict[str, Any]:
    """`changes` are those to the mapping, or to the file's `kind`, that picking it makes."""
    return {"words": words, "detail": detail, "tiles": list(islice(tiles, _TILES)), "changes": changes}


def ask_with(
    name: str,
    problem: str,
    field: str,
    options: Sequence[dict[str, Any]],
    *,
    heading: str,
    advice: str = "",
    tiles: Iterable[Tile] = (),
) -> NeedsChoice:
    """`advice` tells programs of other ways on. `tiles` are the uploaded pictures that it is about."""
    candidates = [one["changes"][field] for one in options if field in one["changes"]]
    message = str(ask(name, problem, field, candidates))
    question = NeedsChoice(f"{message} {advice}".strip(), field, candidates)
    question.name = name
    vars(question)["page"] = {
        "heading": heading,
        "options": list(options),
        "tiles": list(islice(tiles, _TILES)),
    }
    return question


@contextmanager
def about(upload: Upload) -> Iterator[None]:
    """Have a question or a refusal remember which of an import's files it is about."""
    try:
        yield
    except InputError as error:
        vars(error).setdefault("upload", upload)
        raise


def upload_of(error: InputError) -> Upload | None:
    return vars(error).get("upload")


def describe(error: InputError) -> dict[str, Any]:
    """As a preview has it."""
    if not isinstance(error, NeedsChoice):
        return {"refusal": str(error)}
    problem = without_advice(str(error)).removeprefix(f"{error.name}: ")
    question = {"problem": problem, "field": error.field, "candidates": error.candidates[:500]}
    questions = question["candidates"] if error.field == "question" else []
    found = {"question": question | vars(error).get("page", {}), "columns": error.columns[:500]}
    return found | {"questions": questions, "readings": vars(error).get("readings", [])}


def listed(names: Sequence[str]) -> str:
    shown = list(map(quoted, names[:3])) + [f"{len(names) - 3:,} more"] * (len(names) > 3)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def tile(key: str, src: str) -> Tile:
    return {"key": key, "short_key": Image(key=key).short_key, "src": src, "thumbnail_src": src}


def tile_of(image: Candidate) -> Tile:
    return tile(
        image.key, Image(key=image.key, location=image.location, picture_id=image.picture).thumbnail_src
    )


def inline(entry: Entry) -> str:
    """The address of a picture that is not stored yet."""
    try:
        decoded = decoding.decode(entry.read(settings.MAX_IMAGE_PIXELS))
    except InputError:
        return ""
    kind = "jpeg" if decoded.thumbnail or decoded.extension == ".jpg" else decoded.extension[1:]
    return f"data:image/{kind};base64,{base64.b64encode(decoded.thumbnail or decoded.data).decode()}"
