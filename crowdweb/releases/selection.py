"""Which labels are fit to train on: one row for each picture, with its class or the reason why it is left out.

Pictures are held as a few numbers each, never as text or pixels.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from aggregation.votes import Bools, Ints
from crowdweb.releases.label_sets import picture_field
from crowdweb.runs import outcomes
from crowdweb.runs.label_sets import SOURCES, Labels, LabelSet
from crowdweb.synsets.models.arrays import Table, table
from crowdweb.synsets.models.keyed import key_digest

#: Experts' marks, which keep a picture out whatever any synset says of it.
MARKS = ("unseen", "ambiguous", "disputed")
#: What keeps an image out, unless it is asked for.
FLAGS = (*MARKS, "tied")
#: Why an image is left out. One with several reasons counts under the first.
REASONS = {
    "unseen": "An expert could not see it",
    "ambiguous": "An expert found it ambiguous, or that no choice fits",
    "disputed": "Experts dispute its label",
    "unlabelled": "It has no label",
    "tied": "Its votes are tied",
    "guess": "No person labelled it, and the model is not sure enough or has only a first guess",
    "no_class": "No synset accepts it",
    "conflict": "Several synsets accept it, or copies of it are labelled differently",
    "improbable": "Its label is less probable than asked for",
    "duplicate": "The same picture is in under another name",
    "other_synset": "It is only in a synset that gives no class",
    "no_training": "No person labelled it, and there is no split to train on",
    "rare_class": "Its class is too small to be in every split",
    "split_clash": "It or a near-duplicate is already bound to another split",
    "held_out": "No person labelled it, and its group or its given split is held out",
}
#: The `reason` of a picture that is in. Any other is a place in `REASONS`.
IN = len(REASONS)
#: How probable a label that no person gave has to be, unless the user says otherwise.
SURE = 0.9
#: Where the votes are tied, a label that is less probable than this is a coin flip.
_TIE_BROKEN = 0.6


@dataclass(frozen=True)
class Rules:
    min_probability: float = 0
    min_model_probability: float = SURE
    #: Those of `FLAGS` whose images stay in.
    keep: Collection[str] = ()
    keep_conflicts: bool = False
    #: Where the synsets are tags, how many. A picture then needs a label for each, and may have any number of yeses.
    tags: int = 0


def reason(name: str) -> int:
    return list(REASONS).index(name)


def marked(rules: Rules, **marks: Bools) -> Ints:
    """The reason that each image's `MARKS` give, or `IN`."""
    applies = [marks[name] & (name not in rules.keep) for name in MARKS]
    return np.select(applies, list(map(reason, MARKS)), IN).astype(np.int8)


def answers_of(
    label_set: LabelSet, rules: Rules, place: int = 0, yes: int | None = None, unseen: Collection[str] = ()
) -> Table:
    """What a synset says of each of its images. With `yes`, the synset itself is the class `place`.

    `unseen` has the keys of images that experts could not see, beside those that its labels mark.
    """
    pieces, start = [], 0
    for labels in label_set.chunks():
        images, ids, size = label_set.images(labels), label_set.image_ids(labels), len(labels.ids)
        digests = picture_field(images, "sha256")
        shown = [digests.get(image.picture_id) or image.remote_url for image in images]
        content = np.array([key_digest(text or key) for text, key in zip(shown, labels.keys, strict=True)])
        # An expert's label counts as certain.
        probability = np.nan_to_num(labels.probability, nan=1).round(6)
        by_model = labels.unvoted & (labels.source != SOURCES.index("expert"))
        says_yes = np.ones(size, dtype=bool) if yes is None else labels.label == yes
        guess = by_model & (probability < rules.min_model_probability)
        guess |= labels.source == SOURCES.index("guess")
        tied = _tied(labels, probability) & ("tied" not in rules.keep)
        cant_see = labels.unseen | np.array([key in unseen for key in labels.keys])
        answers = table(
            part=np.full(size, place, dtype=np.int32),
            row=np.arange(start, start := start + size, dtype=np.int32),
            image=ids,
            # Images are one picture if they have the same bytes or address, never because of a key alone.
            identity=np.where(list(map(bool, shown)), content, ids),
            content=content,
            name=[name_digest(label_set.key, key) for key in labels.keys],
            picture=np.array([i.picture_id if i.picture_id in digests else 0 for i in images], np.int64),
            accepted=says_yes & ~guess & ~tied,
            probability=np.where(says_yes, probability, 1 - probability).round(6),
            by_model=by_model,
            doubt=np.select([tied, guess], [reason("tied"), reason("guess")], IN).astype(np.int8),
            mark=marked(rules, unseen=cant_see, ambiguous=labels.ambiguous, disputed=labels.disputed),
            **{"class": (labels.label if yes is None else np.full(size, place)).astype(np.int32)},
        )
        pieces.append(answers)
    return np.concatenate(pieces)


def name_digest(synset_key: str, image_key: str) -> int:
    return key_digest(f"{synset_key}\0{image_key}")


def _tied(labels: Labels, probability: np.ndarray) -> Bools:
    split_evenly = outcomes.majority_of(labels.counts) == outcomes.TIED
    return (labels.tie & ~labels.unvoted) | (split_evenly & (probability < _TIE_BROKEN))


def merge(answers: Table, rules: Rules) -> tuple[Table, Table]:
    """The pictures, each with the columns of its best answer, and the answers in the order of their pictures."""
    answers = answers[
        np.lexsort((-answers["probability"], answers["by_model"], ~answers["accepted"], answers["identity"]))
    ]
    starts = np.append(True, answers["identity"][1:] != answers["identity"][:-1])
    first, of_answer = np.flatnonzero(starts), np.cumsum(starts, dtype=np.int32) - 1
    best, accepted = answers[first], answers["accepted"]

    def distinct(column: Ints, among: Bools | slice = slice(None)) -> Ints:
        """How many values of the column each picture's answers have."""
        owner, values = of_answer[among], column[among]
        values = values[np.lexsort((values, owner))]
        repeated = owner[1:][(owner[1:] == owner[:-1]) & (values[1:] == values[:-1])]
        counts = np.bincount(owner, minlength=len(first)) - np.bincount(repeated, minlength=len(first))
        return counts.astype(np.int32)

    # A doubtful answer contradicts nothing. One synset that says both yes and no, to copies, does.
    firm = answers["doubt"] == IN
    conflict = distinct(2 * answers["part"] + accepted, firm) > distinct(answers["part"], firm)
    doubt = np.minimum.reduceat(answers["doubt"], first)
    tags = np.zeros((len(first), max(rules.tags, 1)), bool)
    if rules.tags:
        tags[of_answer[accepted], answers["class"][accepted]] = True
        doubt = np.where(distinct(answers["part"]) < rules.tags, reason("unlabelled"), doubt)
        best["probability"] = np.minimum.reduceat(np.abs(answers["probability"] - 0.5), first) + 0.5
        best["by_model"] = np.maximum.reduceat(answers["by_model"], first)
    else:
        conflict |= distinct(answers["class"], accepted) > 1
        doubt = np.where(best["accepted"], IN, np.minimum(doubt, reason("no_class")))
    reasons = np.minimum.reduce(
        [
            np.minimum.reduceat(answers["mark"], first),
            doubt,
            np.where(conflict & (not rules.keep_conflicts), reason("conflict"), IN),
            np.where(best["probability"] < rules.min_probability, reason("improbable"), IN),
        ]
    )
    pictures = table(
        tags=tags,
        **{name: best[name] for name in ("part", "row", "class", "content", "name", "picture", "by_model")},
        reason=reasons.astype(np.int8),
        conflict=conflict,
        images=distinct(answers["image"]),
        first_answer=first,
        answer_count=np.diff(first, append=len(answers)).astype(np.int32),
    )
    return pictures, answers


def reasons_of(label_set: LabelSet) -> Ints:
    """For each of one synset's labels, under the default rules."""
    pictures, answers = merge(answers_of(label_set, Rules()), Rules())
    reasons = np.empty(len(answers), dtype=np.int8)
    of_copies = pictures["reason"].clip(max=reason("duplicate"))
    reasons[answers["row"]] = of_copies.repeat(pictures["answer_count"])
    reasons[pictures["row"]] = pictures["reason"]
    return reasons
