"""What experts and workers said of a question, as what they said of each tag."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy

from crowdweb.experts.models import ExpertLabel, Mark
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags.answers import Tags, texts_of
from crowdweb.votes.models import Vote


def of_tags(
    question: Synset, synsets: list[Synset], image_ids: Iterable[int]
) -> dict[int, dict[int, list[ExpertLabel]]]:
    """By tag and image, the labels that are not undone, oldest first: its own, and the question's as a yes or a no."""
    tags = Tags(question, synsets)
    found: dict[int, dict[int, list[ExpertLabel]]] = {tag.pk: defaultdict(list) for tag in synsets}
    labels = ExpertLabel.objects.filter(synset__in=bulk.among([question.pk, *found]), undone=None)
    said = list(labels.filter(image__in=bulk.among(image_ids)).order_by("pk"))
    texts = texts_of(question.pk, {label.choice_id for label in said if label.choice_id})
    for label in said:
        if label.synset_id != question.pk or label.mark != Mark.LABELLED:
            for pk in found if label.synset_id == question.pk else [label.synset_id]:
                found[pk or 0][label.image_id or 0].append(label)
            continue
        text = texts[label.choice_id or 0]
        ticked = set(tags.ticked(text))
        for place in tags.shown(text):
            own, tag = copy(label), synsets[place]
            own.choice_id = tag.current.choices[place in ticked]["id"]
            found[tag.pk][label.image_id or 0].append(own)
    return found


def as_votes_on(tag: Synset, answers: Iterable[Vote]) -> list[Vote]:
    """Those of its question's stored answers that were shown the tag, each with its yes or no. Never save them."""
    answers, tags, choices = list(answers), Tags(tag.owner, [tag]), list(tag.choices.order_by("answer"))
    texts = texts_of(tag.owner.pk, {answer.choice_id for answer in answers})
    votes = [answer for answer in answers if tags.shown(texts[answer.choice_id])]
    for vote in votes:
        vote.answer, vote.choice = vote.choice.name, choices[bool(tags.ticked(texts[vote.choice_id]))]
    return votes
