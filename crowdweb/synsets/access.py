"""How a page or route gets the synset that its address names. A decorated view takes it in place of `pk`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

from django.http import HttpRequest
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Role
from crowdweb.core.consistency import consistent_read
from crowdweb.core.forms import page_with_form
from crowdweb.synsets.models import Synset

View: TypeAlias = Callable[..., Any]


def fetch_synset(request: HttpRequest, pk: int, role: Role = Role.VIEWER) -> Synset:
    return fetch(request, Synset.objects.visible(), pk, role)


def synset_page(role: Role = Role.VIEWER, *, post: Role | None = None) -> Callable[[View], View]:
    """For a page that `role` may open, and `post` post to. It is never cached, or Back would show old labels."""
    allowed = require_safe if post is None else page_with_form
    return lambda view: never_cache(allowed(consistent_read(_with_synset(view, role, post or role))))


def synset_action(role: Role = Role.EXPERT) -> Callable[[View], View]:
    """For a view that is only posted to."""
    return lambda view: require_POST(_with_synset(view, role, role))


def _with_synset(view: View, to_open: Role, to_post: Role) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, pk: int, **kwargs: Any) -> Any:
        role = to_post if request.method == "POST" else to_open
        return view(request, fetch_synset(request, pk, role), **kwargs)

    return wrapper
