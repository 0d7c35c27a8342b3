"""Finding past labels and runs, and saying what came before each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from aggregation import methods
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts import verdicts
from crowdweb.experts.models import UNDECIDED, ExpertLabel
from crowdweb.review import judging
from crowdweb.runs import outcomes
from crowdweb.runs.labels import RunLabels
from crowdweb.runs.models import Run
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset


@dataclass(frozen=True)
class EarlierLabel:
    label: str
    #: An expert, a method, or the majority.
    giver: str


def search(labels: QuerySet[ExpertLabel], text: str) -> QuerySet[ExpertLabel]:
    """Those with `text` in the image's name, the label, the expert's name or the note."""
    if not text:
        return labels
    marks = [mark for mark in UNDECIDED if text.casefold() in mark.label.casefold()]
    fields = ("image__key", "choice__name", "user__username", "note")
    return labels.filter(
        Q(*((f"{name}__icontains", text) for name in fields), mark__in=marks, _connector=Q.OR)
    )


def with_earlier(synset: Synset, labels: Sequence[Any]) -> Sequence[ExpertLabel]:
    """Each gets `earlier`: the word of an expert that stood when it was given, else a run's, else the majority's."""
    said = defaultdict(list)
    for word in (
        judging.history(synset).filter(image__in=bulk.among(one.image_id for one in labels)).reverse()
    ):
        said[word.image_id].append(word)
    ended = list(synset.runs.final_first().exclude(job__finished=None).values_list("pk", "job__finished"))
    by_run = defaultdict(list)
    for label in labels:
        before = [word for word in said[label.image_id] if _stood(word, label)]
        if words := verdicts.standing(before).values():
            last = max(words, key=lambda word: word.pk)
            label.earlier = EarlierLabel(str(last), judging.author(last))
        else:
            by_run[next((pk for pk, finished in ended if finished <= label.created), 0)].append(label)
    runs = Run.objects.whole().in_bulk(by_run)
    for pk, group in by_run.items() if not synset.has_tags else ():
        _set_unjudged(synset, runs.get(pk), group)
    return labels


def _stood(word: ExpertLabel, later: ExpertLabel) -> bool:
    return word.pk < later.pk and (word.undone is None or word.undone > later.created)


def _set_unjudged(synset: Synset, run: Run | None, labels: list[Any]) -> None:
    snapshot = run.seen if run else synset.current
    rows = snapshot.image_rows([label.image_id for label in labels])
    if run:
        given = RunLabels(run).take(rows[rows >= 0]).label
    else:
        given = outcomes.majority_of(snapshot.arrays.take("images", rows[rows >= 0])["counts"])
    seen = (label for label, row in zip(labels, rows, strict=True) if row >= 0)
    for label, choice in zip(seen, given.tolist(), strict=True):
        if choice >= 0:
            label.earlier = EarlierLabel(snapshot.choice_names[choice], str(run or "the majority"))


def with_news(synset: Synset, runs: Sequence[Any]) -> Sequence[Run]:
    """Each finished run gets `news`: what it saw that its method's run before it had not."""
    done = synset.runs.done().order_by("pk")
    fields = ("pk", "method", "parameters", "snapshot", "snapshot__vote_count", "expert_count", "evidence")
    wanted, latest = {run.pk: run for run in runs}, dict[str, Any]()
    for run in done.values_list(*fields, named=True):
        if run.pk in wanted:
            before = latest.get(run.method)
            wanted[run.pk].news = _news(before, run) if before else f"earliest run of {run.method}"
        latest[run.method] = run
    return runs


def _news(before: Any, run: Any) -> str:
    method, news = methods.offered().get(run.method), []
    if votes := run.snapshot__vote_count - before.snapshot__vote_count:
        news.append(_more_or_fewer(votes, "vote"))
    elif run.snapshot != before.snapshot:
        news.append("changed votes, images or choices")
    if method and method.uses_expert and (labels := run.expert_count - before.expert_count):
        news.append(_more_or_fewer(labels, "expert label"))
    if method and method.uses_features and run.evidence != before.evidence:
        news.append("changed features or predictions")
    if run.parameters != before.parameters:
        news.append("other parameters")
    return f"with {', '.join(news)}" if news else "run again"


def _more_or_fewer(difference: int, noun: str) -> str:
    return counted(abs(difference), f"{'more' if difference > 0 else 'fewer'} {noun}")
