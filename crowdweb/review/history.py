"""What experts have said: where each image stands, which labels still count, and what came before each."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import models
from django.db.models import Count, Q, QuerySet

from crowdweb.experts import verdicts
from crowdweb.experts.answers import Answer
from crowdweb.experts.models import UNDECIDED, ExpertLabel, Mark, Verdict
from crowdweb.runs import outcomes
from crowdweb.runs.labels import LiveLabels, RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset


@dataclass
class ImageStanding:
    """What experts' labels on an image add up to. The defaults are those of an image nobody has judged."""

    #: Each expert's word that still stands.
    words: list[ExpertLabel]
    mark: str = ""
    #: The `Option.value` of the verdict.
    value: str = ""
    text: str = ""
    #: The name of the choice that they agree on.
    label: str = ""

    @property
    def disputed(self) -> bool:
        return self.mark == Mark.DISPUTED


class Status(models.TextChoices):
    """Where one expert label stands today."""

    COUNTS = "counts", "Counts"
    DISPUTED = "disputed", "Disputed"
    REPLACED = "replaced", "Replaced"
    #: It says that the image can't be seen while another expert saw it, or its choice is ignored.
    SET_ASIDE = "set_aside", "Set aside"
    #: It only takes an earlier label back.
    CLEARS = "clears", "Takes a label back"
    UNDONE = "undone", "Undone"


@dataclass(frozen=True)
class EarlierLabel:
    label: str
    #: An expert, a method, or the majority.
    giver: str


def of(synset: Synset) -> QuerySet[ExpertLabel]:
    """All that experts have said, the newest first."""
    return synset.expert_labels.select_related("user", "choice", "image").order_by("-pk")


def search(synset: Synset, text: str) -> QuerySet[ExpertLabel]:
    """The labels with `text` in the image's name, the label, the expert's name or the note."""
    marks = [mark for mark in UNDECIDED if text.casefold() in mark.label.casefold()]
    fields = (
        (f"{name}__icontains", text) for name in ("image__key", "choice__name", "user__username", "note")
    )
    return of(synset).filter(Q(*fields, mark__in=marks, _connector=Q.OR) if text else Q())


def disputes(synset: Synset) -> QuerySet[Verdict]:
    return synset.verdicts.filter(mark=Mark.DISPUTED).select_related("image").order_by("image")


def standings(synset: Synset, image_ids: Sequence[int]) -> dict[int, ImageStanding]:
    said = _by_image(of(synset).filter(undone=None), image_ids)
    found = {pk: ImageStanding(list(verdicts.standing(said[pk]).values())) for pk in image_ids}
    for verdict in synset.verdicts.filter(image__in=bulk.among(image_ids)).select_related("choice"):
        now = found[verdict.image_id]
        now.mark, now.value = verdict.mark, Answer.of(verdict).value
        now.text, now.label = f"Expert: {verdict}", str(verdict.choice or "")
        if now.disputed:
            now.text = "Disputed: " + ", ".join(f"{_author(word)} says {word}" for word in now.words)
    return found


def annotated(synset: Synset, labels: QuerySet[ExpertLabel]) -> list[ExpertLabel]:
    """Each gets its `status`, and `together`: how many labels an undo of its action would take back."""
    found: list[Any] = list(labels)
    now, offered = standings(synset, list({label.image_id for label in found})), synset.current.choice_index
    siblings = ExpertLabel.objects.filter(action__in={label.action for label in found}, undone=None)
    sizes = dict(siblings.values_list("action").annotate(size=Count("pk")))
    for label in found:
        label.together = sizes.get(label.action, 0)
        label.status = _status(label, now[label.image_id], None if synset.has_tags else offered)
    return found


def _status(label: ExpertLabel, standing: ImageStanding, offered: Container[int] | None) -> Status:
    if label.undone:
        return Status.UNDONE
    if label.mark == Mark.CLEARED:
        return Status.CLEARS
    if label not in standing.words:
        return Status.REPLACED
    unseen = label.mark == Mark.UNSEEN != standing.mark
    if unseen or (label.choice_id and offered is not None and label.choice_id not in offered):
        return Status.SET_ASIDE
    return Status.DISPUTED if standing.disputed else Status.COUNTS


def with_earlier(synset: Synset, labels: Sequence[Any]) -> Sequence[ExpertLabel]:
    """Each gets `earlier`: the word of an expert that stood when it was given, else a run's, else the majority's."""
    said = _by_image(of(synset), (label.image_id for label in labels))
    ended = list(synset.runs.final_first().exclude(job__finished=None).values_list("pk", "job__finished"))
    by_run = defaultdict(list)
    for label in labels:
        before = [word for word in said[label.image_id] if _stood(word, label)]
        if words := verdicts.standing(before).values():
            last = max(words, key=lambda word: word.pk)
            label.earlier = EarlierLabel(str(last), _author(last))
        elif not synset.has_tags:
            by_run[next((pk for pk, finished in ended if finished <= label.created), 0)].append(label)
    runs = Run.objects.whole().in_bulk(by_run)
    for pk, group in by_run.items():
        names = _unjudged_labels(synset, runs.get(pk), [label.image_id for label in group])
        for label in group:
            if label.image_id in names:
                label.earlier = EarlierLabel(names[label.image_id], str(runs.get(pk) or "the majority"))
    return labels


def _stood(word: ExpertLabel, later: ExpertLabel) -> bool:
    return word.pk < later.pk and (word.undone is None or word.undone > later.created)


def _unjudged_labels(synset: Synset, run: Run | None, image_ids: list[int]) -> dict[int, str]:
    """By image id, the run's label or, with no run, a clear majority's."""
    found = (RunLabels(run) if run else LiveLabels(synset, synset.current)).of_images(image_ids)
    given = found.label if run else outcomes.majority_of(found.counts)
    return {pk: found.choices[i] for pk, i in zip(found.ids.tolist(), given, strict=True) if i >= 0}


def _by_image(labels: QuerySet[ExpertLabel], image_ids: Iterable[int]) -> dict[Any, list[ExpertLabel]]:
    """The oldest first."""
    said = defaultdict(list)
    for label in labels.filter(image__in=bulk.among(image_ids)).order_by("pk"):
        said[label.image_id].append(label)
    return said


def _author(label: ExpertLabel) -> str:
    return str(label.user or "an import")
