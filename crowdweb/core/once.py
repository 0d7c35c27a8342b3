"""A form acts once, however often the browser sends it.

Django masks the CSRF token anew for every page that it renders, so the token tells one showing of a form from
the next. The same token with the same values is a repeat, and is led to where the first answer led. An answer
that is no redirect, such as a form with its errors, is taken to have changed nothing, and is forgotten.

Scripts send the token in a header, and are left alone: they may well send the same thing twice on purpose.
"""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from typing import Any, TypeAlias

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import urlsafe_base64_encode
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from crowdweb.accounts.projects.access import fetch
from crowdweb.accounts.projects.models import Role
from crowdweb.core.files import check_request
from crowdweb.core.models import Submission

View: TypeAlias = Callable[..., HttpResponse]

REMEMBERED = timedelta(days=7)
#: How long a repeat waits for the first answer.
WAIT_SECONDS = 30.0
#: A repeat sooner than this is a slip of the finger, and needs no word.
DOUBLE_CLICK = timedelta(seconds=5)
NOT_REPEATED = "You had sent this form before, so nothing was done this time."
UNANSWERED = "You had sent this form before, and that is still being worked on. It was not started again."


@dataclass
class _Sent:
    submission: Submission
    values: str
    repeated: bool
    shows_secret: bool = False


class OnceMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Any, *args: Any) -> HttpResponse | None:
        # The body of an exempt view is still unread, and the view may want to refuse it so.
        if getattr(view, "csrf_exempt", False) or getattr(view, "repeatable", False):
            return None
        return _begin(request)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        sent = _sent(request)
        if sent and not sent.repeated:
            row = Submission.objects.filter(pk=sent.submission.pk)
            if isinstance(response, HttpResponseRedirect):
                row.update(finished=True, location=response.url)
            elif sent.shows_secret and response.status_code == 200:
                row.update(finished=True)
            else:
                row.delete()
        return response


def upload_view(rows: QuerySet[Any]) -> Callable[[View], View]:
    """For a page to which an admin posts files. The view takes one of `rows` in place of `pk`.

    Checking the CSRF token reads the body, so that waits until a stranger or an oversized upload has been refused.
    """

    def decorate(view: View) -> View:
        protected = csrf_protect(lambda request, found: _begin(request) or view(request, found))

        @csrf_exempt
        @wraps(view)
        def checked(request: HttpRequest, pk: int) -> HttpResponse:
            found = fetch(request, rows, pk, Role.ADMIN)
            check_request(request)
            return protected(request, found)

        return checked

    return decorate


def repeatable(view: Any) -> Any:
    """Marks a view that is to see every repeat itself."""
    view.repeatable = True
    return view


def shows_secret(request: HttpRequest) -> None:
    """The answer is a page that no redirect can lead to, so a repeat reaches the view."""
    if sent := _sent(request):
        sent.shows_secret = True


def secret(request: HttpRequest) -> str:
    """A new secret for the answer to show. A repeat gets the same one.

    It is derived from the form's token, which only the browser has, so that it need not be stored.
    """
    sent = _sent(request)
    if sent is None:
        return secrets.token_urlsafe(32)
    shows_secret(request)
    source = f"{sent.submission.created.isoformat()} {sent.values}"
    return urlsafe_base64_encode(salted_hmac("once.secret", source, algorithm="sha256").digest())


def repeated(request: HttpRequest) -> bool:
    """Whether a view that shows a `secret` has acted on this form before."""
    sent = _sent(request)
    return sent is not None and sent.repeated


def _sent(request: HttpRequest) -> _Sent | None:
    return getattr(request, "sent_form", None)


def _begin(request: HttpRequest) -> HttpResponse | None:
    """Note a form, or give the answer to its repeat."""
    if request.method != "POST" or "X-CSRFToken" in request.headers:
        return None
    if len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
        return None
    files = [(file.name, file.size) for _, chosen in request.FILES.lists() for file in chosen]
    values = json.dumps([request.get_full_path(), list(request.POST.lists()), files])
    submission, first = _claim(salted_hmac("once.digest", values, algorithm="sha256").hexdigest())
    request.sent_form = _Sent(submission, values, repeated=not first)  # type: ignore[attr-defined]
    if first or (submission.finished and not submission.location):
        return None
    if not submission.finished:
        return render(request, "400.html", {"reason": UNANSWERED}, status=409)
    if timezone.now() - submission.created > DOUBLE_CLICK:
        messages.info(request, NOT_REPEATED)
    return HttpResponseRedirect(submission.location)


def _claim(digest: str) -> tuple[Submission, bool]:
    Submission.objects.filter(created__lt=timezone.now() - REMEMBERED).delete()
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        submission, first = Submission.objects.get_or_create(digest=digest)
        if first or submission.finished or time.monotonic() > deadline:
            return submission, first
        time.sleep(0.05)
