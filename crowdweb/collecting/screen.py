"""The worker's page, and its preview."""

from collections.abc import Mapping

import numpy as np
from csp.decorators import csp_update
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from crowdweb.accounts.models import User
from crowdweb.collecting import briefings
from crowdweb.collecting.models import Collection
from crowdweb.collecting.workers import sessions
from crowdweb.synsets.models import Synset

_PREVIEWED = 18


@login_not_required
@require_safe
@never_cache
@csp_update({"img-src": ["blob:"]})  # type: ignore[arg-type]
def collect(request: HttpRequest, link: str) -> HttpResponse:
    """Its pictures are blobs, since they are fetched with the worker's token."""
    try:
        collection = sessions.find(link)
    except Http404:
        return render(request, "collecting/dead_link.html", {"reason": sessions.DEAD_LINK}, status=404)
    member = None
    if collection.members_only:
        if not isinstance(request.user, User):
            return redirect_to_login(request.get_full_path())
        sessions.check_member(collection, request.user)
        member = request.user.pk
    routes = {name: reverse(f"api:collect-{name}", args=[link]) for name in ("join", "next", "answers")}
    setup = {"routes": routes, "collection": collection.pk, "member": member}
    return render(request, "collecting/screen.html", {"consent": collection.consent, "setup": setup})


def preview(
    request: HttpRequest, collection: Collection, synset: Synset, text: str, examples: Mapping[int, int]
) -> HttpResponse:
    """The same page on a few of the synset's images, with no server behind it. `collection` may be unsaved."""
    size = synset.current.image_count
    rows = np.random.default_rng().choice(size, min(size, 10 * _PREVIEWED), replace=False)
    ids = synset.current.arrays.take("image_index", rows)["id"].tolist()
    images = synset.images_by_id(pk for pk in ids if pk not in examples)
    pictures = [images[pk].src for pk in ids if pk in images and images[pk].src]
    told = briefings.content(collection, synset, text, examples)
    setup = {
        "pictures": pictures[:_PREVIEWED][: collection.votes_per_worker],
        "briefing": briefings.shown(synset, told, lambda image: image.src),
        "completion_code": collection.completion_code,
    }
    context = {"consent": collection.consent, "setup": setup, "preview": True}
    return render(request, "collecting/screen.html", context)
