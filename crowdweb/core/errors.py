"""Refusals are answered with their message; only crashes are errors."""

import errno
import sys
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from rest_framework.exceptions import NotAuthenticated, ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from aggregation import InputError

NO_ROOM = "The server has no room left to store this. Nothing was saved. Try again once room is made."


class RefusalMiddleware(MiddlewareMixin):
    """Shows an `InputError` that a page did not handle itself."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, InputError):
            return None
        if request.accepts("text/html"):
            return render(request, "400.html", {"reason": str(exception)}, status=400)
        return JsonResponse({"message": str(exception)}, status=400)  # A page's script shows it.


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": "There is no such route."}, status=404)
    return render(request, "404.html", status=404)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """What Django refuses before any view sees it."""
    reason = "The request is malformed."
    if isinstance(exception, DisallowedHost):
        reason = "Crowdweb does not answer to this host name. Set CROWDWEB_URL to the address that you typed."
    elif isinstance(exception, RequestDataTooBig):
        _read_to_end(request)
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        reason = f"The request is larger than the limit of {limit:,} bytes. Send it in parts."
    return _answer(request, 400, "400.html", reason)


def server_error(request: HttpRequest) -> HttpResponse:
    """Tells an outage from a crash. Uploads and sessions are read by middleware, so no view could."""
    error = sys.exc_info()[1]
    if _out_of_room(error):
        _read_to_end(request)
        return _answer(request, 507, "server/unavailable.html", NO_ROOM)
    if isinstance(error, OperationalError | InterfaceError):
        reason = "The database is busy or cannot be reached. Try again in a moment."
    elif isinstance(error, OSError) and error.errno == errno.EIO:
        reason = "The file store cannot be reached. Try again in a moment."
    else:
        return _answer(request, 500, "500.html", "Something went wrong on our side. The log has the details.")
    response = _answer(request, 503, "server/unavailable.html", reason)
    response["Retry-After"] = "5"
    return response


def _read_to_end(request: HttpRequest) -> None:
    """A client reads no answer until it has sent everything."""
    with suppress(OSError):
        while request.read(2**20):
            pass


def _out_of_room(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    cause = error and error.__cause__
    return (
        getattr(cause, "sqlstate", "") == "53100" or getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL"
    )


def _answer(request: HttpRequest, status: int, template: str, reason: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": reason}, status=status)
    # Without the request, whose user is in a database that may be the trouble.
    return HttpResponse(render_to_string(template, {"reason": reason}), status=status)


def api_exception_handler(exception: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Every refusal is `{"detail": "one sentence"}`."""
    if isinstance(exception, NotAuthenticated) and _is_browsing(request := context["request"]):
        return redirect_to_login(request.get_full_path())
    if isinstance(exception, InputError):
        return _refusal(str(exception))
    if isinstance(exception, ValidationError):
        return _refusal(" ".join(_sentences(exception.detail, "")[:5]))
    if isinstance(exception, RecursionError):
        return _refusal("The JSON is nested too deeply.")
    return exception_handler(exception, context)


def _refusal(detail: str) -> Response:
    """It may quote what was sent, and JSON can hold half a surrogate pair, which UTF-8 cannot."""
    return Response({"detail": detail.encode(errors="backslashreplace").decode()}, status=400)


def _is_browsing(request: HttpRequest) -> bool:
    """Whether a person followed a link, such as a download's, rather than a program calling the route."""
    wants_page = request.headers.get("Accept", "").startswith("text/html")
    return request.method == "GET" and wants_page and "Authorization" not in request.headers


def _sentences(detail: Any, place: str) -> list[str]:
    if isinstance(detail, list):
        if all(isinstance(item, str) for item in detail):
            return [f"{place.strip()}: {item}" if place else str(item) for item in detail]
        detail = dict(enumerate(detail))
    if not isinstance(detail, dict):
        return _sentences([detail], place)
    names = {key: f"item {key + 1}" if isinstance(key, int) else key for key in detail}
    return [
        sentence
        for key, value in detail.items()
        for sentence in _sentences(value, place if key == "non_field_errors" else f"{place} {names[key]}")
    ]
