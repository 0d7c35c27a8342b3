"""Questions about where files go. A page shows each answer as a card, with pictures; the API names the field."""

import base64
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, TypeAlias

from django.conf import settings

from aggregation import InputError
from aggregation.pixels import Entry
from aggregation.readers import NeedsChoice, ask, quoted, without_advice
from crowdweb.imports.pictures.store import decode
from crowdweb.imports.pictures.targets import Candidate
from crowdweb.synsets.models import Image

#: What `synsets/_picture.html` needs of an image.
Tile: TypeAlias = dict[str, str]
Option: TypeAlias = dict[str, Any]
_TILES = 4


def option(words: str, detail: str = "", tiles: Iterable[Tile] = (), **changes: Any) -> Option:
    """`changes` are those to the mapping, or to the file's `kind`, that picking it makes."""
    return {"words": words, "detail": detail, "tiles": list(islice(tiles, _TILES)), "changes": changes}


def same_images(detail: str, tiles: Iterable[Tile]) -> Option:
    return option("The same images", detail, tiles, on_clash="share")


def ask_with(
    name: str,
    problem: str,
    options: Sequence[Option],
    advice: str = "",
    tiles: Iterable[Tile] = (),
    *,
    field: str = "on_clash",
    heading: str = "Are they the same images?",
) -> NeedsChoice:
    candidates = [one["changes"][field] for one in options if field in one["changes"]]
    question = ask(name, problem, field, candidates)
    question.name = name
    return with_cards(question, heading, options, advice, tiles)


def with_cards(
    question: NeedsChoice, heading: str, options: Sequence[Option], advice: str, tiles: Iterable[Tile] = ()
) -> NeedsChoice:
    """`advice` tells programs of other ways on. `tiles` are the uploaded pictures that it is about."""
    question.args = (f"{question} {advice}".strip(),)
    vars(question)["cards"] = {"heading": heading, "options": options, "tiles": list(islice(tiles, _TILES))}
    return question


def has_cards(error: InputError) -> bool:
    return "cards" in vars(error)


def describe(error: InputError) -> dict[str, Any]:
    """As a preview has it."""
    if not isinstance(error, NeedsChoice):
        return {"refusal": str(error)}
    problem = without_advice(str(error)).removeprefix(f"{error.name}: ")
    question = {"problem": problem, "field": error.field, "candidates": error.candidates[:500]}
    return {
        "question": question | vars(error).get("cards", {}),
        "columns": error.columns[:500],
        "questions": question["candidates"] if error.field == "question" else [],
        "readings": vars(error).get("readings", []),
    }


def listed(names: Sequence[str]) -> str:
    shown = list(map(quoted, names[:3])) + [f"{len(names) - 3:,} more"] * (len(names) > 3)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def tile(key: str, src: str) -> Tile:
    return {"key": key, "short_key": Image(key=key).short_key, "src": src, "thumbnail_src": src}


def tile_of(image: Candidate) -> Tile:
    shown = Image(key=image.key, location=image.location, picture_id=image.picture)
    return tile(image.key, shown.thumbnail_src)


def tile_of_file(entry: Entry) -> Tile:
    """Of a picture that is not stored yet, so its address holds its bytes."""
    try:
        decoded = decode(entry.read(settings.MAX_IMAGE_PIXELS))
    except InputError:
        return tile(entry.path, "")
    kind = "jpeg" if decoded.thumbnail or decoded.extension == ".jpg" else decoded.extension[1:]
    data = base64.b64encode(decoded.thumbnail or decoded.data).decode()
    return tile(entry.path, f"data:image/{kind};base64,{data}")
