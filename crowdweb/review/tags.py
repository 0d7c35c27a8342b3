"""Reviewing a question of tags: an image with all its tags, and the pages that differ from a synset's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from aggregation.votes import Ints
from crowdweb.accounts.projects.access import user_of
from crowdweb.core.forms import refusal_as_message
from crowdweb.core.paging import Pager
from crowdweb.experts.answers import KEYED_CHOICES, answer_by_value
from crowdweb.experts.labelling import screen
from crowdweb.review import history, overrules
from crowdweb.review.overview.counts import final_counts, untagged
from crowdweb.review.workers.roster import run_of
from crowdweb.runs.labels import FinalLabels, final_labels, final_run
from crowdweb.runs.models import Run
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import Tags
from crowdweb.votes import choices

CARDS, _ROWS = 12, 50
#: Of many tags, one that nobody ticked shows from this probability.
_WORTH_SHOWING = 0.05


class TagBox(NamedTuple):
    tag: Synset
    ticked: bool
    #: How many answers tick it, and how many were shown it.
    yes: int
    votes: int
    #: That it applies. None for an expert's label, or for no label.
    probability: float | None
    overturned: bool


@dataclass(frozen=True)
class Card:
    image: Image
    standing: history.ImageStanding
    boxes: list[TagBox]
    #: The tags that have no box.
    others: list[Synset]


def cards(question: Synset, image_ids: Sequence[int] | Ints) -> list[Card]:
    """Of those that are in the question, with the final labels."""
    rows = question.current.image_rows(image_ids)
    ids = np.asarray(image_ids, np.int64)[rows >= 0].tolist()
    images, standings = question.images_by_id(ids), history.standings(question, ids)
    found = [Card(images[pk], standings[pk], [], []) for pk in ids]
    tags = list(question.tags.visible().order_by("pk")) if found else []
    for tag in tags:
        own = FinalLabels(tag).take(rows[rows >= 0])
        overturned = (own.label != own.majority) & own.labelled & (own.counts[:, 0] != own.counts[:, 1])
        for card, label, (no, yes), chance, differs in zip(
            found, own.label.tolist(), own.counts.tolist(), own.probabilities[:, 1], overturned, strict=True
        ):
            if len(tags) <= KEYED_CHOICES or yes or label == 1 or chance >= _WORTH_SHOWING:
                probability = None if np.isnan(chance) else float(chance)
                card.boxes.append(TagBox(tag, label == 1, yes, no + yes, probability, bool(differs)))
            else:
                card.others.append(tag)
    return found


def overview(request: HttpRequest, question: Synset) -> dict[str, Any]:
    """The table of tags."""
    ids = question.current.tag_ids
    pager = Pager.of(request, len(ids), _ROWS)
    shown = final_labels(question.tags.visible().filter(pk__in=ids[pager.start : pager.stop]))
    rows = [(final.synset, final_counts(final)[1]) for final in shown]
    return {"tags": rows, "pager": pager, "untagged": untagged(question) if final_run(question) else None}


def add_tags(request: HttpRequest, question: Synset) -> HttpResponse:
    if request.method == "POST":
        with refusal_as_message(request):
            offered = choices.parse(request.POST.get("tags", ""))
            return redirect(creation.extend(question, offered, user=user_of(request)))
    return redirect(f"{question.get_absolute_url()}#tags")


def disagreements(request: HttpRequest, run: Run) -> HttpResponse:
    pager = Pager.of(request, run.results.size("overturned"), CARDS)
    ids = run.seen.image_ids(run.results.read("overturned", pager.start, pager.stop))
    context = {"synset": run.synset, "run": run, "cards": cards(run.synset, ids), "pager": pager}
    return render(request, "tags/disagreements.html", context)


def judge(request: HttpRequest, question: Synset) -> HttpResponse:
    """One card's form: its `image`, and each ticked `tag`, or else a mark as the `answer`."""
    pk, ticked = screen.item_from(request), Tags.screen_value(filter(None, request.POST.getlist("tag")))
    answer = answer_by_value(question, request.POST.get("answer") or ticked)
    overrules.judge(question, user_of(request), [(pk, replace(answer, settles="settles" in request.POST))])
    if "HX-Request" not in request.headers:
        return redirect("image", question.pk, pk)
    context = {"synset": question, "card": cards(question, [pk])[0], "large": "large" in request.POST}
    return render(request, "tags/_card.html", context | {"saved": True})


def workers(request: HttpRequest, question: Synset) -> HttpResponse:
    """Those with the most answers first, unless `sort` names a figure, whose lowest then come first."""
    run, search = run_of(question, None), request.GET.get("search", "").strip()
    snapshot = run.seen if run else question.current
    own, keys = snapshot.arrays.read("workers"), snapshot.arrays.read("worker_keys").tolist()
    columns = {"answers": own["votes"]}
    if run:
        learned = run.results.read("workers")
        columns |= {name: learned[name] for name in ("recall", "precision")}
        columns["ticks"] = learned["ticks"] / own["votes"]
    sort = request.GET.get("sort", "")
    order = np.argsort(columns.get(sort, -own["votes"].astype(np.int64)), kind="stable").tolist()
    excluded = list(question.exclusions.select_related("worker").order_by("-pk"))
    gone = {row.worker_id for row in excluded}
    rows = [row for row in order if search.casefold() in keys[row].casefold() and own["id"][row] not in gone]
    pager = Pager.of(request, len(rows), _ROWS)
    records = [
        {"id": int(own["id"][row]), "key": keys[row]}
        | {name: None if np.isnan(values[row]) else values[row].item() for name, values in columns.items()}
        for row in rows[pager.start : pager.stop]
    ]
    context = {"synset": question, "run": run, "records": records, "exclusions": excluded, "pager": pager}
    return render(request, "tags/workers.html", context | {"search": search, "sort": sort})


def to_worker(synset: Synset, key: str) -> HttpResponse:
    """A worker is excluded from all of a question's tags or from none."""
    return redirect(reverse("workers", args=[synset.owner.pk], query={"search": key}))
