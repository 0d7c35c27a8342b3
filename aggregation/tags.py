"""Several labels an image. Each tag is a yes/no question, and one answer votes on all the tags that were shown.

As text, an answer is the ticked tags between bars, and after `SHOWN` the tags on offer, if those are known.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import sparse

from aggregation.choices import fold, ordered
from aggregation.numerics import descending
from aggregation.votes import Bools, Ints, Votes

NO_YES = ("no", "yes")
#: The only choice of `Answers.votes`.
ANSWERED = "answered"
#: The answer that ticks no tag.
NONE = "none"
SHOWN = "\x1e"
_MEANS_NONE = re.compile(r"\(?(none( of (these|them|the above))?( appl(y|ies))?|nothing)\)?\.?")
_PART = re.compile(r"(?:\\[\\|]|[^|])+")
_ESCAPED = re.compile(r"\\([\\|])")


def means_none(word: str) -> bool:
    return bool(_MEANS_NONE.fullmatch(fold(word).replace("_", " ").replace("-", " ")))


def spell_tags(ticked: Iterable[str], shown: str = "") -> str:
    """The same tags have the same text in any order. `shown` is a text from here too."""
    text = "|".join(tag.replace("\\", "\\\\").replace("|", "\\|") for tag in sorted(ticked, key=fold))
    return (text or NONE) + (shown and SHOWN + shown)


def split_tags(text: str) -> list[str]:
    """What stands between the bars."""
    return [_ESCAPED.sub(r"\1", part) for part in _PART.findall(text)] if "\\" in text else text.split("|")


def ticked_in(answer: str) -> list[str]:
    text = answer.partition(SHOWN)[0]
    return [] if text == NONE else split_tags(text)


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """One question's answers as arrays. A tag that was not ticked takes no room."""

    #: Who answered on which image, as a vote each.
    votes: Votes
    tags: tuple[str, ...]
    #: Answers × tags.
    ticks: sparse.csc_array
    #: A form is a set of tags that were shown together. These are forms × tags, and each answer's form.
    forms: Bools
    form: Ints

    @classmethod
    def parse(
        cls,
        votes: Votes,
        texts: Sequence[str],
        said: Ints,
        declared: Iterable[str] = (),
        aliases: Mapping[str, str] = {},
    ) -> "Answers":
        """`said` is each vote's place in `texts`. `aliases` maps folded spellings to the tags that they stand for.

        An answer that does not say which tags it was shown was shown those that any such answer ticks. The `declared`
        tags exist with no answer too.
        """
        used, said, times = np.unique(said, return_inverse=True, return_counts=True)
        texts = [texts[place] for place in used.tolist()]
        ticked = list(map(ticked_in, texts))
        form_of: dict[str, int] = {}
        form = [form_of.setdefault(text.partition(SHOWN)[2], len(form_of)) for text in texts]
        shown = [split_tags(text) if text else [] for text in form_of]

        spellings = Counter(dict.fromkeys((tag for tags in shown for tag in tags), 0))
        for tags, count in zip(ticked, times.tolist(), strict=True):
            for tag in tags:
                spellings[tag] += count
        names: dict[str, str] = {}
        for tag in [*declared, *sorted(spellings, key=lambda tag: (-spellings[tag], tag))]:
            own = aliases.get(fold(tag), tag)
            names.setdefault(fold(own), own)
        order = {fold(tag): place for place, tag in enumerate(ordered(names.values()))}
        place = {tag: order[fold(aliases.get(fold(tag), tag))] for tag in spellings}

        def matrix(rows: list[list[str]]) -> sparse.csr_array:
            columns = np.fromiter((place[tag] for tags in rows for tag in tags), np.int32)
            starts = np.cumsum([0, *map(len, rows)])
            found = sparse.csr_array((np.ones(len(columns), bool), columns, starts), (len(rows), len(order)))
            found.sum_duplicates()
            return found

        ticks, forms, places = matrix(ticked), matrix(shown).toarray(), np.array(form, np.int32)
        if "" in form_of:
            forms[form_of[""], ticks[places == form_of[""]].indices] = True
        return cls(votes, tuple(names[folded] for folded in order), ticks[said].tocsc(), forms, places[said])

    def __repr__(self) -> str:
        return f"<Answers: {len(self.votes):,} on {len(self.votes.images):,} images, {len(self.tags):,} tags>"

    @cached_property
    def tick_counts(self) -> Ints:
        """How many answers tick each tag."""
        return np.diff(self.ticks.indptr)

    def votes_on(self, tag: int) -> Votes:
        """A tag's yes/no votes, over all the images."""
        choice = np.zeros(len(self.votes), np.int16)
        choice[self.ticks.indices[self.ticks.indptr[tag] : self.ticks.indptr[tag + 1]]] = 1
        origin = self.votes.origin._replace(
            synset=self.tags[tag], integers=self.votes.origin.integers - {"label"}
        )
        votes = replace(self.votes, choices=NO_YES, choice=choice, origin=origin)
        if self.forms[:, tag].all():
            return votes
        votes, asked = votes.take(np.flatnonzero(self.forms[self.form, tag])), self.asked(tag)
        place = np.cumsum(asked, dtype=np.int32) - 1
        return replace(votes, workers=list(compress(votes.workers, asked)), worker=place[votes.worker])

    def most_split(self, count: int) -> Ints:
        """The images for an expert to label first. The tags take turns, each with the image that splits it the most."""
        ranked, shuffled = [], np.random.default_rng(0).permutation(len(self.votes.images))
        for tag in descending(self.tick_counts):
            no, yes = self.votes_on(tag).counts[shuffled].T
            split = np.flatnonzero(no * yes)
            best = split[descending((no * yes)[split] / (no + yes)[split])[:count]]
            ranked.append(np.pad(shuffled[best], (0, count - len(best)), constant_values=-1))
        images = np.concatenate([np.transpose(ranked).ravel(), shuffled[self.votes.voted[shuffled]][:count]])
        images = images[np.sort(np.unique(images, return_index=True)[1])]
        return images[images >= 0][:count].astype(np.int64)

    def asked(self, tag: int) -> Bools:
        """Whether each worker was ever shown a tag."""
        return np.bincount(self.votes.worker, self.forms[self.form, tag], len(self.votes.workers)) > 0
