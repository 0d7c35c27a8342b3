"""An image's page, the review queue, and the reviewer's labels that both send."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from aggregation import InputError
from aggregation.quality import GIVEN
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.paging import Pager, whole_number
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts import experts
from crowdweb.experts.audits import measured
from crowdweb.imports import originals
from crowdweb.review import doubts, explaining, forms, judging, past, reasons, tiles
from crowdweb.review.suspects.outlook import Outlook
from crowdweb.review.tags import views as tag_views
from crowdweb.review.views.runs import in_method_order
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import metadata
from crowdweb.synsets.models import Image, Synset

_QUEUE, _VOTES, _HISTORY = 24, 100, 50


@never_cache  # Or Back would show labels as they were.
@require_safe
def image(request: HttpRequest, pk: int, image_id: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    image = get_object_or_404(Image, image_set=synset.image_set_id, pk=image_id)
    if synset.has_tags:
        return tag_views.image(request, synset, image)
    final = FinalLabels(synset)
    done = synset.runs.done().select_related("arrays", "snapshot__arrays")
    run = done.filter(pk=whole_number(request, "run") or 0).first() or final.run
    ballots = explaining.ballots(synset, image, run)
    if not explaining.belongs(synset, image, ballots):
        raise Http404(experts.NO_SUCH_IMAGE)
    said = judging.history(synset).filter(image=image)
    runs = {*done.latest_of_each(), *filter(None, (run, final.run))}
    why, pager = reasons.explain(run, image, ballots), Pager.of(request, len(ballots), _VOTES)
    context = tiles.controls(synset) | {
        "synset": synset,
        "image": image,
        "metadata": metadata.of_image(image).items(),
        "box": (original := originals.of(synset)) and originals.box_of(original, image.pk),
        "final": final.run,
        "label": explaining.final_label(final, image),
        "standing": judging.standings(synset, [image.pk])[image.pk],
        "run": run,
        "runs": explaining.run_labels(in_method_order(list(runs)), image),
        "why": why,
        "as_given": why.reason != reasons.Reason.EXPERT
        and [ballot.worker.key for ballot in ballots] == [GIVEN],
        "listed": synset.current.image_rows([image.pk])[0] >= 0,
        "most_votes": max((row.votes for row in why.rows), default=0),
        "ballots": ballots[pager.start : pager.stop],
        "has_accuracy": any(ballot.accuracy is not None for ballot in ballots),
        "has_times": any(ballot.time for ballot in ballots),
        "pager": pager,
        "history": past.with_earlier(synset, judging.annotated(synset, said)),
    }
    return render(request, "review/image.html", context)


@never_cache
@require_safe
def queue(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    final = FinalLabels(synset)
    if restart := restart_if_pruned(request, synset):
        return restart
    if synset.has_tags:
        return tag_views.queue(request, synset)
    run = doubts.order(final, whole_number(request, "run"))
    labels, onward = doubts.doubtful(final, run, whole_number(request, "from") or 0, _QUEUE)
    shown = tiles.tiles(synset, synset.current, labels)
    context: dict[str, Any] = {
        "synset": synset,
        "run": run,
        "final": final.run,
        "tiles": shown,
        "onward": onward,
    }
    if outlook := Outlook.of(final):
        tiles.suggest(shown, synset.current, labels)
        context["outlook"] = outlook
    elif run:
        context |= {"labelled": sum(run.label_counts), "measured": measured.wrong_labels(run)}
    return render(request, "review/queue.html", tiles.controls(synset) | context)


@never_cache
@require_safe
def disputes(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    if synset.has_tags:
        return tag_views.disputes(request, synset)
    ids = list(judging.disputes(synset).values_list("image", flat=True))
    pager = Pager.by_position(request, ids, _QUEUE)
    rows = synset.current.image_rows(ids[pager.start : pager.stop])
    shown = tiles.tiles(synset, synset.current, FinalLabels(synset).take(rows[rows >= 0]))
    context = {"synset": synset, "tiles": shown, "pager": pager}
    return render(request, "review/disputes.html", tiles.controls(synset) | context)


@never_cache
@require_safe
def history(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
    search = request.GET.get("search", "").replace("\0", "").strip()
    found = past.search(judging.history(synset), search)
    pager = Pager.of(request, found.count(), _HISTORY)
    labels = past.with_earlier(synset, judging.annotated(synset, found[pager.start : pager.stop]))
    context = {"synset": synset, "history": labels, "pager": pager, "search": search}
    return render(request, "review/history.html", context)


def restart_if_pruned(request: HttpRequest, synset: Synset) -> HttpResponse | None:
    """A position means nothing once the run that ordered the pages is gone. Starting again skips no image."""
    pinned = whole_number(request, "run")
    if not pinned or synset.runs.done().filter(pk=pinned).exists():
        return None
    messages.info(request, "A newer run has put the images in another order, so this is the start again.")
    query = {name: str(value) for name, value in request.GET.items() if name not in ("run", "from")}
    return redirect(f"{request.path}?{urlencode(query)}".removesuffix("?"))


def _refusals_as_json(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """The gallery's script shows the reason itself."""

    @wraps(view)
    def wrapper(request: HttpRequest, pk: int) -> HttpResponse:
        try:
            return view(request, pk)
        except InputError as error:
            if request.accepts("text/html"):
                raise
            return JsonResponse({"message": str(error)}, status=400)

    return wrapper


@require_POST
@_refusals_as_json
def judge(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    if synset.has_tags:
        return tag_views.judge(request, synset)
    answers = forms.answers_in(request.POST, synset)
    how = forms.cleaned(forms.JudgeForm(request.POST))
    action = judging.judge(synset, user_of(request), answers, **how)
    if action:
        done = f"Saved {counted(synset.expert_labels.filter(action=action).count(), 'label')}."
    else:
        done = "What the experts said stays." if how["keeps"] else "You had said that already."
    return _reply(request, synset, [image for image, _ in answers], done, action)


@require_POST
@_refusals_as_json
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT)
    ids = judging.undo(synset, user_of(request), **forms.cleaned(forms.UndoForm(request.POST)))
    return _reply(request, synset, ids, f"Undid {counted(len(ids), 'label')}.")


def _reply(
    request: HttpRequest, synset: Synset, ids: list[int], message: str, action: UUID | None = None
) -> HttpResponse:
    """Where these images now stand: as JSON for the gallery's script, else as a message on the next page."""
    standings = judging.standings(synset, ids)
    if disputed := sum(standing.disputed for standing in standings.values()):
        message += (
            f" Experts now disagree on {counted(disputed, 'image')}, where the run's label stays until the "
            "dispute is settled."
        )
    if request.accepts("text/html"):
        messages.add_message(request, messages.WARNING if disputed else messages.SUCCESS, message)
        back = request.POST.get("next", "")
        local = back.startswith("/") and back.isprintable() and url_has_allowed_host_and_scheme(back, None)
        return redirect(back if local else reverse("queue", args=[synset.pk]))
    rows = synset.current.image_rows(ids)
    final = FinalLabels(synset).take(rows[rows >= 0])
    names = dict(zip(final.ids.tolist(), final.columns()["label"], strict=True))
    images = {
        pk: {"mark": s.mark, "value": s.value, "text": s.text, "label": names.get(pk, "")}
        for pk, s in standings.items()
    }
    reply = {"message": message, "action": action, "disputed": disputed, "images": images}
    return JsonResponse(reply | {"disputes": judging.disputes(synset).count()})
