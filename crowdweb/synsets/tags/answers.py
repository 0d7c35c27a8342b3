"""A question's tags, and its answers as choices.

A choice's name is the ticked tags, as `spell_tags` has them. Where it is known which tags were on offer, its `answer`
ends with a code for those, and one more choice, whose `answer` is only that code, names them.
"""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from django.utils import timezone

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import Limits, quoted
from aggregation.tags import NO_YES, SHOWN, means_none, spell_tags, ticked_in
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Choice, Synset, key_digest
from crowdweb.synsets.models.keyed import Ensured

NONE_OF_THESE = "None of these"
_ON_SCREEN = "tags:"


class Tags:
    """Those that a question shows now, in order."""

    def __init__(self, question: Synset, synsets: Iterable[Synset] | None = None) -> None:
        self.question = question
        self.synsets = list(question.tags.visible().order_by("pk") if synsets is None else synsets)
        #: As answers spell them, whatever they have been renamed to.
        self.words = [tag.key.removeprefix(f"{question.key}/") for tag in self.synsets]
        self.places = {fold(tag.name): place for place, tag in enumerate(self.synsets)}
        self.places |= {fold(word): place for place, word in enumerate(self.words)}

    @property
    def names(self) -> list[str]:
        return [tag.name for tag in self.synsets]

    @cached_property
    def form(self) -> str:
        return spell_tags(self.words)

    def named(self, names: Iterable[str]) -> list[int]:
        """The places of these tags. "None of these" is none."""
        wanted = [name for name in names if name.strip() and not means_none(name)]
        if unknown := [name for name in wanted if fold(name) not in self.places]:
            listed = ", ".join(map(quoted, self.names[:10])) + ", …" * (len(self.synsets) > 10)
            raise InputError(f"{quoted(unknown[0])} is not one of the tags: {listed}.")
        return sorted({self.places[fold(name)] for name in wanted})

    def text(self, places: Iterable[int], shown: Iterable[int] | None = None) -> str:
        """Of an answer that ticks these. By default it was shown all the tags."""
        form = self.form if shown is None else spell_tags(self.words[place] for place in shown)
        return spell_tags((self.words[place] for place in places), form)

    def choice(self, places: Iterable[int]) -> int:
        text = self.text(places)
        return choice_ids(self.question.pk, [text]).ids[text]

    def ticked(self, text: str) -> list[int]:
        """The places of those that an answer ticks."""
        return sorted({self.places[fold(t)] for t in ticked_in(text) if fold(t) in self.places})

    def shown(self, text: str) -> list[int]:
        form = text.partition(SHOWN)[2]
        return self.ticked(form) if form else list(range(len(self.synsets)))

    def to_screen(self, text: str) -> str:
        """How the labelling screen knows an answer. Tags go by their ids."""
        return self.screen_value(str(self.synsets[place].pk) for place in self.ticked(text))

    @staticmethod
    def screen_value(ids: Iterable[str]) -> str:
        return _ON_SCREEN + ",".join(ids)

    def from_screen(self, value: str) -> list[int]:
        places = {str(tag.pk): place for place, tag in enumerate(self.synsets)}
        ids = set(value.removeprefix(_ON_SCREEN).split(",")) - {""}
        if not (value.startswith(_ON_SCREEN) and ids <= places.keys()):
            raise InputError("Those are not this question's tags. Load the page again.")
        return [places[pk] for pk in ids]

    def describe(self, text: str) -> str:
        return ", ".join(self.synsets[place].name for place in self.ticked(text)) or NONE_OF_THESE

    def text_of(self, choice: int) -> str:
        return texts_of(self.question.pk, [choice]).get(choice, "")

    def names_in(self, choice: int) -> list[str]:
        return [self.synsets[place].name for place in self.ticked(self.text_of(choice))]


def set_has_tags(synset: Synset, has_tags: bool) -> None:
    """Of a hidden synset that is used again. Labels that answered the other kind of question are taken back."""
    if synset.has_tags != has_tags:
        synset.has_tags = has_tags
        synset.save(update_fields=["has_tags"])
        synset.expert_labels.filter(undone=None).update(undone=timezone.now())
        synset.verdicts.all().delete()


def add(question: Synset, words: Sequence[str]) -> Ensured:
    """Inside a transaction: hidden tags for those words that have none, in this order."""
    known = Tags(question, question.tags.all()).places
    words = [word for word in words if fold(word) not in known]
    if len(set(known.values())) + len(words) > (limit := Limits.from_environment().choices):
        raise InputError(
            f"{question} would have more than {limit:,} tags, which is the limit (CROWDWEB_MAX_CHOICES)."
        )
    keys = {f"{question.key}/{word}": word for word in words}
    if taken := Synset.ids_by_key(question.project_id, keys):
        raise InputError(
            f"A tag of {question} would have the key {quoted(min(taken))}, which another synset has."
        )
    place = {"project_id": question.project_id, "image_set_id": question.image_set_id, "question": question}
    made = Synset.objects.bulk_create(
        Synset(key=key, digest=key_digest(key), name=word, **place) for key, word in keys.items()
    )
    Choice.objects.bulk_create(
        Choice(synset=tag, answer=name, name=name, digest=key_digest(name), declared=True)
        for tag in made
        for name in NO_YES
    )
    return Ensured({word: tag.pk for word, tag in zip(words, made, strict=True)}, [tag.pk for tag in made])


def choice_ids(question_id: int, texts: Iterable[str]) -> Ensured:
    """The choice of each answer, making those that are new."""
    answers, names, forms = {}, {}, {}
    for text in texts:
        ticked, _, form = text.partition(SHOWN)
        answers[text] = fold(ticked) + _code(form)
        names[answers[text]], forms[_code(form)] = ticked, form
    forms.pop("", None)
    Choice.ensure_answers(question_id, forms)
    ids, created = Choice.ensure_answers(question_id, names)
    return Ensured({text: ids[answer] for text, answer in answers.items()}, created)


def texts_of(question_id: int, ids: Iterable[int]) -> dict[int, str]:
    """The answers that these choices stand for."""
    choices = Choice.objects.filter(synset=question_id)
    rows = list(choices.filter(pk__in=bulk.among(ids)).values_list("pk", "answer", "name"))
    codes = {SHOWN + answer.partition(SHOWN)[2] for _, answer, _ in rows if SHOWN in answer}
    found = choices.filter(digest__in=bulk.among(map(key_digest, codes))).values_list("answer", "name")
    forms = {code[1:]: SHOWN + form for code, form in (found if codes else ())}
    return {pk: name + forms.get(answer.partition(SHOWN)[2], "") for pk, answer, name in rows}


@lru_cache(maxsize=64)
def _code(form: str) -> str:
    return form and SHOWN + hashlib.sha256(fold(form).encode()).hexdigest()[:16]
