"""What an expert can answer: as pages offer it, and as forms and the API send it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aggregation import InputError
from aggregation.choices import fold, place_of_yes
from aggregation.tags import split_tags
from crowdweb.experts.models import ExpertLabel, Mark, Verdict
from crowdweb.synsets import images
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.answers import Tags, choice_ids


@dataclass(frozen=True)
class Answer:
    """A choice, or a mark that is no choice."""

    mark: str
    choice_id: int | None = None
    note: str = field(default="", compare=False)
    #: If experts dispute the image, this ends it.
    settles: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, said: ExpertLabel | Verdict | None) -> "Answer":
        return cls(said.mark, said.choice_id) if said else CLEARED

    @property
    def value(self) -> str:
        """How forms and scripts send it. A choice goes by its id, as its name could be "ambiguous"."""
        return str(self.choice_id or self.mark)


@dataclass(frozen=True)
class Option:
    """An answer as a page offers it."""

    value: str
    label: str
    #: Empty where there are so many choices that they are typed by name.
    key: str
    definition: str = ""


CLEARED = Answer(Mark.CLEARED)
#: Up to this many choices each get a button and a key.
KEYED_CHOICES = 12
_MARKS = {mark.value: Answer(mark) for mark in (Mark.AMBIGUOUS, Mark.UNSEEN, Mark.NO_CHOICE, Mark.CLEARED)}
_NAMED_IN_ERRORS = 20


def options_for(synset: Synset) -> list[Option]:
    """What an expert can answer today. Of a question of tags, the boxes to tick."""
    if synset.has_tags:
        return options_of(list(synset.tags.visible().order_by("pk").values("id", "name", "definition")), True)
    definitions = dict(synset.choices.exclude(definition="").values_list("pk", "definition"))
    return options_of([c | {"definition": definitions.get(c["id"], "")} for c in synset.current.choices])


def options_of(choices: Sequence[Mapping[str, Any]], are_tags: bool = False) -> list[Option]:
    """Choices with "id", "name" and perhaps "definition", and after them the two marks."""
    keys = _keys(
        [str(place + 1) if are_tags else fold(choice["name"]) for place, choice in enumerate(choices)]
    )
    result = [
        Option(str(choice["id"]), choice["name"], key, choice.get("definition", ""))
        for choice, key in zip(choices, keys, strict=True)
    ]
    result.sort(key=lambda option: {"y": 0, "n": 1}.get(option.key, 2))
    return [*result, Option(Mark.AMBIGUOUS, "Ambiguous", "a"), Option(Mark.UNSEEN, "Can't see it", "x")]


def _keys(names: list[str]) -> list[str]:
    """Y and N for a yes and a no, else digits."""
    if len(names) > KEYED_CHOICES:
        return [""] * len(names)
    # Choices that are digits answer to themselves; "3" on the key 4 would be a trap.
    if all(name.isascii() and name.isdigit() for name in names):
        return names
    if (yes := place_of_yes(names)) is not None:
        return ["n", "y"] if yes else ["y", "n"]
    width = len(str(len(names)))
    return [{"yes": "y", "no": "n"}.get(name, str(i + 1).zfill(width)) for i, name in enumerate(names)]


def answer_by_value(synset: Synset, value: str) -> Answer:
    """The answer that an `Option` or `Answer.value` stands for. Ticked tags come as `Tags.to_screen` has them."""
    if synset.has_tags and value not in _MARKS:
        tags = Tags(synset)
        return Answer(Mark.LABELLED, tags.choice(tags.from_screen(value)))
    answers = {str(pk): Answer(Mark.LABELLED, pk) for pk in synset.current.choice_index} | _MARKS
    if value not in answers:
        raise InputError("That is not one of this synset's choices. Load the page again.")
    return answers[value]


def answers_by_name(synset: Synset) -> dict[str, Answer]:
    """Folded name → answer. A choice wins over a mark of the same name."""
    return _MARKS | {
        fold(choice["name"]): Answer(Mark.LABELLED, choice["id"]) for choice in synset.current.choices
    }


def resolve_answers(synset: Synset, labels: Sequence[tuple[str, str]]) -> list[tuple[int, Answer]]:
    """(image key, label) pairs as (image id, answer), or the first one's fault."""
    answers = (
        _tag_answers(synset, [label for _, label in labels]) if synset.has_tags else answers_by_name(synset)
    )
    ids = images.ids_by_key(synset, [key for key, _ in labels])
    rows = synset.current.image_rows([ids.get(key, 0) for key, _ in labels])
    resolved: dict[int, Answer] = {}
    for number, ((key, label), row) in enumerate(zip(labels, rows, strict=True), start=1):
        if row < 0:
            raise InputError(
                f"Item {number}: the image {key!r} has no votes in this synset, and was not added to it."
            )
        if fold(label) not in answers:
            choices = synset.current.choice_names
            more = ["…"] if len(choices) > _NAMED_IN_ERRORS else []
            names = ", ".join([*choices[:_NAMED_IN_ERRORS], *more, *_MARKS])
            raise InputError(f"Item {number}: {label!r} is not a label here. Use one of: {names}.")
        if resolved.setdefault(ids[key], answers[fold(label)]) != answers[fold(label)]:
            raise InputError(f"Item {number}: the image {key!r} was already given another label.")
    return list(resolved.items())


def _tag_answers(question: Synset, labels: Sequence[str]) -> dict[str, Answer]:
    """`answers_by_name` for these labels, such as "cat|dog" or "none"."""
    tags, texts = Tags(question), {}
    for number, label in enumerate(labels, start=1):
        if fold(label) not in texts and (fold(label) not in _MARKS or fold(label) in tags.places):
            try:
                texts[fold(label)] = tags.text(tags.named(split_tags(label)))
            except InputError as error:
                raise InputError(f"Item {number}: {error}") from None
    ids = choice_ids(question.pk, texts.values()).ids
    return _MARKS | {label: Answer(Mark.LABELLED, ids[text]) for label, text in texts.items()}
