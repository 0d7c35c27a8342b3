"""The server's half of the labelling screen, which serves key images and audits alike.

A page extends `labelling/screen.html` with `context(...)`. Each keystroke is posted to `save_url`, which reads
it with `answer_from` and answers with `reply`. Nothing here knows the crowd's votes, so nothing can leak them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, JsonResponse

from aggregation import InputError
from crowdweb.synsets import experts
from crowdweb.synsets.models import Image, Synset


@dataclass(frozen=True)
class Item:
    image: Image
    #: This expert's `Answer.value`, or "" for none.
    answer: str = ""
    #: What to show when others have dealt with it, such as their label or "disputed".
    others: str = ""


def context(synset: Synset, items: Iterable[Item], save_url: str) -> dict[str, Any]:
    return {
        "synset": synset,
        "options": experts.options(synset),
        "items": _describe(items),
        "save_url": save_url,
    }


def answer_from(request: HttpRequest, synset: Synset) -> tuple[int, experts.Answer]:
    """The image's id and the answer. Undoing a first answer sends `experts.CLEARED`."""
    image = request.POST.get("image", "")
    if not (image.isascii() and image.isdigit() and len(image) < 16):
        raise InputError("The request names no image.")
    return int(image), experts.answer_by_value(synset, request.POST.get("answer", ""))


def reply(items: Iterable[Item]) -> JsonResponse:
    """All the items as they now stand, so that the screen learns of stand-ins and of others' work."""
    return JsonResponse({"items": _describe(items)})


def _describe(items: Iterable[Item]) -> list[dict[str, Any]]:
    return [
        {
            "id": item.image.pk,
            "src": item.image.src,
            "thumbnail": item.image.thumbnail_src,
            "text": item.image.short_key[:2000],
            "answer": item.answer,
            "others": item.others,
        }
        for item in items
    ]
