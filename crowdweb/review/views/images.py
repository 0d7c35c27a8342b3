"""An image's page, the review queue, and the reviewer's labels that both send."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from aggregation.quality import GIVEN
from crowdweb.accounts.projects.access import user_of
from crowdweb.core.forms import cleaned
from crowdweb.core.paging import Pager, search_text, whole_number
from crowdweb.core.templatetags.pages import counted
from crowdweb.experts import experts
from crowdweb.experts.audits import measured
from crowdweb.imports import originals
from crowdweb.review import ballots, doubts, explanation, forms, history, overrules, tags, tiles
from crowdweb.review.suspects.suspicions import Suspicions
from crowdweb.review.views.runs import in_method_order
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import metadata
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.models import Image, Synset

_TILES, _VOTES, _ROWS = 24, 100, 50


@synset_page()
def image(request: HttpRequest, synset: Synset, image_id: int) -> HttpResponse:
    image = get_object_or_404(Image, image_set=synset.image_set_id, pk=image_id)
    context = _with_tags(synset, image) if synset.has_tags else _with_label(request, synset, image)
    pager = Pager.of(request, len(context["votes"]), _ROWS if synset.has_tags else _VOTES)
    context |= {
        "synset": synset,
        "image": image,
        "metadata": metadata.of_image(image).items(),
        "ballots": context["votes"][pager.start : pager.stop],
        "pager": pager,
    }
    return render(request, "tags/image.html" if synset.has_tags else "review/image.html", context)


def _with_tags(question: Synset, image: Image) -> dict[str, Any]:
    if not (found := tags.cards(question, [image.pk])):
        raise Http404(experts.NO_SUCH_IMAGE)
    said = history.annotated(question, history.of(question).filter(image=image))
    return {"card": found[0], "votes": ballots.on_image(question, image, None), "history": said}


def _with_label(request: HttpRequest, synset: Synset, image: Image) -> dict[str, Any]:
    final = FinalLabels(synset)
    done = synset.runs.done().with_arrays()
    run = done.filter(pk=whole_number(request, "run") or 0).first() or final.run
    runs = in_method_order({*done.latest_of_each(), *filter(None, (run, final.run))})
    found = explanation.of_image(final, image, run, runs)
    why, votes = found["why"], found["votes"]
    only_given = [vote.worker.key for vote in votes] == [GIVEN]
    return {
        **found,
        **tiles.controls(synset),
        "box": (original := originals.of(synset)) and originals.box_of(original, image.pk),
        "final": final.run,
        "standing": history.standings(synset, [image.pk])[image.pk],
        "run": run,
        "as_given": only_given and why.reason != explanation.Reason.EXPERT,
        "most_votes": max((row.votes for row in why.rows), default=0),
        "has_accuracy": any(vote.accuracy is not None for vote in votes),
        "has_times": any(vote.time for vote in votes),
        "history": history.with_earlier(synset, found["history"]),
    }


@synset_page()
def queue(request: HttpRequest, synset: Synset) -> HttpResponse:
    if restart := restart_if_pruned(request, synset):
        return restart
    final, size = FinalLabels(synset), tags.CARDS if synset.has_tags else _TILES
    run = doubts.order(final, whole_number(request, "run"))
    labels, onward = doubts.doubtful(final, run, whole_number(request, "from") or 0, size)
    context: dict[str, Any] = {"synset": synset, "run": run, "final": final.run, "onward": onward}
    if synset.has_tags:
        return render(request, "tags/queue.html", context | {"cards": tags.cards(synset, labels.ids)})
    context |= {"tiles": tiles.tiles(synset, synset.current, labels), "outlook": Suspicions.of(final)}
    if context["outlook"]:
        tiles.suggest(context["tiles"], synset.current, labels)
    elif run:
        context |= {"labelled": sum(run.label_counts), "measured": measured.wrong_labels(run)}
    return render(request, "review/queue.html", tiles.controls(synset) | context)


@synset_page()
def disputes(request: HttpRequest, synset: Synset) -> HttpResponse:
    ids = list(history.disputes(synset).values_list("image", flat=True))
    pager = Pager.by_position(request, ids, tags.CARDS if synset.has_tags else _TILES)
    ids, context = ids[pager.start : pager.stop], {"synset": synset, "pager": pager}
    if synset.has_tags:
        return render(request, "tags/disputes.html", context | {"cards": tags.cards(synset, ids)})
    shown = tiles.tiles(synset, synset.current, FinalLabels(synset).of_images(ids))
    return render(request, "review/disputes.html", tiles.controls(synset) | context | {"tiles": shown})


@synset_page()
def past_labels(request: HttpRequest, synset: Synset) -> HttpResponse:
    search = search_text(request)
    found = history.search(synset, search)
    pager = Pager.of(request, found.count(), _ROWS)
    labels = history.with_earlier(synset, history.annotated(synset, found[pager.start : pager.stop]))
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


@synset_action()
def judge(request: HttpRequest, synset: Synset) -> HttpResponse:
    if synset.has_tags:
        return tags.judge(request, synset)
    answers, keeps = forms.answers_in(request.POST, synset)
    if action := overrules.judge(synset, user_of(request), answers, keeps=keeps):
        done = f"Saved {counted(synset.expert_labels.filter(action=action).count(), 'label')}."
    else:
        done = "What the experts said stays." if keeps else "You had said that already."
    return _reply(request, synset, [image for image, _ in answers], done, action)


@synset_action()
def undo(request: HttpRequest, synset: Synset) -> HttpResponse:
    ids = overrules.undo(synset, user_of(request), **cleaned(forms.UndoForm(request.POST)))
    return _reply(request, synset, ids, f"Undid {counted(len(ids), 'label')}.")


def _reply(
    request: HttpRequest, synset: Synset, ids: list[int], message: str, action: UUID | None = None
) -> HttpResponse:
    """Where these images now stand: as JSON for the gallery's script, else as a message on the next page."""
    standings = history.standings(synset, ids)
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
    final = FinalLabels(synset).of_images(ids)
    names = dict(zip(final.ids.tolist(), final.columns()["label"], strict=True))
    images = {
        pk: {"mark": s.mark, "value": s.value, "text": s.text, "label": names.get(pk, "")}
        for pk, s in standings.items()
    }
    reply = {"message": message, "action": action, "disputed": disputed, "images": images}
    return JsonResponse(reply | {"disputes": history.disputes(synset).count()})
