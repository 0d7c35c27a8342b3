"""The server's half of the labelling screen, which serves key images and audits alike.

A page extends `labelling/screen.html` with `context(...)`. Each keystroke is posted to `save_url`, which calls
`save` and answers with `reply`. Nothing here knows the crowd's votes, so nothing can leak them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.utils import timezone

from aggregation import InputError
from crowdweb.accounts.projects.access import user_of
from crowdweb.core.paging import as_number
from crowdweb.experts import verdicts
from crowdweb.experts.answers import Answer, Option, answer_by_value, options_for
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.synsets.models import Image, Synset

SUPERSEDED = "An answer that had waited to be sent was dropped, as its image has a newer label."


@dataclass(frozen=True)
class Question:
    """What is asked of an image."""

    title: str
    definition: str
    options: list[Option]
    #: Any number of the options may be ticked.
    tags: bool = False


@dataclass(frozen=True)
class Item:
    image: Image
    #: This expert's `Answer.value`, or "" for none.
    answer: str = ""
    #: What to show when others have dealt with it, such as their label or "disputed".
    others: str = ""
    #: What the screen posts as `image`. By default the image's id.
    id: int | None = None
    #: An index into the screen's questions.
    question: int = 0
    #: Where rounds follow each other on one screen, which shows and counts one at a time.
    round: int = 0
    #: The ids of the tags to offer first.
    likely: Sequence[int] = ()


def question_of(synset: Synset) -> Question:
    options = options_for(synset)
    if synset.current.solo and options[0].key != "y":  # A picture is always either a yes or a no.
        options.append(Option(Mark.NO_CHOICE, "No choice fits", "o"))
    return Question(synset.name, synset.definition, options, synset.has_tags)


def context(synset: Synset, items: Iterable[Item], save_url: str) -> dict[str, Any]:
    question = question_of(synset)
    return mixed_context([question], items, save_url) | {"synset": synset, "options": question.options}


def mixed_context(questions: Sequence[Question], items: Iterable[Item], save_url: str) -> dict[str, Any]:
    """For images of several synsets. The page's `base` names the template around it."""
    options = [option for question in questions for option in question.options]
    typed, ticks = any(not option.key for option in options), any(question.tags for question in questions)
    return {
        "screen": {"items": _describe(items), "questions": _plain(questions)},
        "save_url": save_url,
        "typed": typed,
        "ticks": ticks,
        "listed": typed or ticks or any(option.definition for option in options),
        "now": int(1000 * timezone.now().timestamp()),
    }


def item_from(request: HttpRequest) -> int:
    """The `Item.id` that an answer is for."""
    if (image := as_number(request.POST.get("image", ""))) is None:
        raise InputError("The request names no image.")
    return image


def given_at(request: HttpRequest) -> datetime:
    """When the answer was given, which is long ago if it had to wait. One answer sent twice has one time."""
    text, now = request.POST.get("given", ""), timezone.now()
    known = text.isascii() and text.isdigit() and len(text) < 14
    return min(datetime.fromtimestamp(int(text) / 1000, UTC), now) if known else now


def save(request: HttpRequest, synset: Synset, purpose: LabelPurpose) -> str:
    """Save a keystroke. Gives what the expert must know if it did not simply become the label."""
    user, image, given = user_of(request), item_from(request), given_at(request)
    answer = answer_by_value(synset, request.POST.get("answer", ""))
    keys.label(synset, user, [(image, answer)], purpose, given)
    history = verdicts.histories(synset, [image]).get(image, [])
    own = verdicts.standing(history).get(user.pk)
    arrived_before = any(label.created == given for label in history)
    if answer != Answer.of(own) and not arrived_before:
        return SUPERSEDED
    if own and synset.verdicts.filter(image=image, mark=Mark.DISPUTED).exists():
        return "Another expert labelled that image differently. It now waits in Review, under Disputes."
    return ""


def reply(
    items: Iterable[Item], questions: Sequence[Question] | None = None, notice: str = "", outlook: str = ""
) -> JsonResponse:
    """All the items as they now stand, so that the screen learns of stand-ins and of others' work."""
    data = {"items": _describe(items), "notice": notice, "outlook": outlook}
    return JsonResponse(data if questions is None else data | {"questions": _plain(questions)})


def _plain(questions: Sequence[Question]) -> list[dict[str, Any]]:
    return [vars(question) | {"options": [vars(o) for o in question.options]} for question in questions]


def _describe(items: Iterable[Item]) -> list[dict[str, Any]]:
    return [
        {
            "id": item.image.pk if item.id is None else item.id,
            "question": item.question,
            "round": item.round,
            "src": item.image.src,
            "thumbnail": item.image.thumbnail_src,
            "text": item.image.short_key[:2000],
            "answer": item.answer,
            "others": item.others,
        }
        | ({"likely": list(map(str, item.likely))} if item.likely else {})
        for item in items
    ]
