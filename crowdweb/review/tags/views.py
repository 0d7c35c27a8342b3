from typing import Any

import numpy as np
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from aggregation import InputError
from crowdweb.accounts.projects.access import user_of
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts import experts
from crowdweb.experts.labelling import screen
from crowdweb.review import doubts, explaining, judging
from crowdweb.review.overview.counts import final_counts
from crowdweb.review.tags.cards import cards
from crowdweb.review.workers.roster import run_of
from crowdweb.runs.labels import FinalLabels, final_labels
from crowdweb.runs.models import Run
from crowdweb.synsets import metadata
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Image, Synset
from crowdweb.synsets.tags.answers import Tags
from crowdweb.votes import choices

_CARDS, _ROWS = 12, 50


def tag_rows(request: HttpRequest, question: Synset) -> dict[str, Any]:
    """The overview's table."""
    ids = question.current.tag_ids
    pager = Pager.of(request, len(ids), _ROWS)
    shown = final_labels(question.tags.visible().filter(pk__in=ids[pager.start : pager.stop]))
    return {"tags": [(final.synset, final_counts(final)[1]) for final in shown], "pager": pager}


def add_tags(request: HttpRequest, question: Synset) -> HttpResponse:
    if request.method == "POST":
        try:
            offered = choices.parse(request.POST.get("tags", ""))
            return redirect(creation.extend(question, offered, user=user_of(request)))
        except InputError as error:
            messages.error(request, str(error))
    return redirect(f"{question.get_absolute_url()}#tags")


def queue(request: HttpRequest, question: Synset) -> HttpResponse:
    final = FinalLabels(question)
    run = doubts.order(final, whole_number(request, "run"))
    labels, onward = doubts.doubtful(final, run, whole_number(request, "from") or 0, _CARDS)
    context = {"synset": question, "run": run, "cards": cards(question, labels.ids), "onward": onward}
    return render(request, "tags/queue.html", context)


def disagreements(request: HttpRequest, run: Run) -> HttpResponse:
    pager = Pager.of(request, run.results.size("overturned"), _CARDS)
    ids = run.seen.arrays.take("images", run.results.read("overturned", pager.start, pager.stop))["id"]
    context = {"synset": run.synset, "run": run, "cards": cards(run.synset, ids), "pager": pager}
    return render(request, "tags/disagreements.html", context)


def disputes(request: HttpRequest, question: Synset) -> HttpResponse:
    ids = list(judging.disputes(question).values_list("image", flat=True))
    pager = Pager.by_position(request, ids, _CARDS)
    context = {"synset": question, "cards": cards(question, ids[pager.start : pager.stop]), "pager": pager}
    return render(request, "tags/disputes.html", context)


def image(request: HttpRequest, question: Synset, shown: Image) -> HttpResponse:
    if not (found := cards(question, [shown.pk])):
        raise Http404(experts.NO_SUCH_IMAGE)
    ballots = explaining.ballots(question, shown, None)
    pager = Pager.of(request, len(ballots), _ROWS)
    context = {
        "synset": question,
        "image": shown,
        "card": found[0],
        "metadata": metadata.of_image(shown).items(),
        "ballots": ballots[pager.start : pager.stop],
        "pager": pager,
        "history": judging.annotated(question, judging.history(question).filter(image=shown)),
    }
    return render(request, "tags/image.html", context)


def judge(request: HttpRequest, question: Synset) -> HttpResponse:
    """One card's form: its `image`, and each ticked `tag`, or else a mark as the `answer`."""
    pk, ticked = screen.item_from(request), Tags.screen_value(filter(None, request.POST.getlist("tag")))
    answer = experts.answer_by_value(question, request.POST.get("answer") or ticked)
    judging.judge(question, user_of(request), [(pk, answer)], "", "settles" in request.POST)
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
        columns |= {
            "ticks": learned["ticks"] / own["votes"],
            "recall": learned["recall"],
            "precision": learned["precision"],
        }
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
