"""The outermost layers of a request."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryFile
from wsgiref.util import FileWrapper

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils.functional import SimpleLazyObject

from crowdweb.core.context import logging_with
from crowdweb.server import health

log = logging.getLogger("crowdweb.request")
Handler = Callable[[HttpRequest], HttpResponseBase]


def probes(get_response: Handler) -> Handler:
    """Load balancers ask by plain HTTP and a bare address, so this comes before the checks of both."""
    views = {"/healthz": health.alive, "/readyz": health.ready}
    return lambda request: views.get(request.path_info.removesuffix("/"), get_response)(request)


def behind_proxy(get_response: Handler) -> Handler:
    """Take the client's address from the proxy. Only the last entry is the proxy's own word."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        client = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
        if client and settings.SECURE_PROXY_SSL_HEADER:
            request.META["REMOTE_ADDR"] = client
        return get_response(request)

    return handle


def request_log(get_response: Handler) -> Handler:
    """Gives each request an id and one line. The line has the route and its ids, never the path or query."""

    def handle(request: HttpRequest) -> HttpResponseBase:
        started, request_id = time.monotonic(), secrets.token_hex(8)
        with logging_with(request=request_id):
            response = get_response(request)
            response["X-Request-ID"] = request_id
            match = request.resolver_match
            fields = {
                "status": response.status_code,
                "ms": round(1000 * (time.monotonic() - started)),
                "ids": [value for value in match.kwargs.values() if isinstance(value, int)] if match else [],
                "user": _user_id(request),
            }
            log.info("%s %s", request.method, f"/{match.route}" if match else "-", extra={"fields": fields})
        return response

    return handle


def whole_downloads(get_response: Handler) -> Handler:
    """Finish a streamed answer before sending it, so that it states its length and a failure gets its status.

    A proxy can hide that a stream broke off, and part of a CSV looks like a whole one. Part of a ZIP does not,
    and a ZIP can be huge, so it is left to stream wherever chunks can mark its end.
    """

    def handle(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if not isinstance(response, StreamingHttpResponse) or "Content-Length" in response:
            return response
        if response["Content-Type"] == "application/zip" and request.META["SERVER_PROTOCOL"] != "HTTP/1.0":
            return response
        with ExitStack() as on_failure:
            file = on_failure.enter_context(TemporaryFile())
            file.writelines(response)
            response["Content-Length"] = file.tell()
            file.seek(0)
            on_failure.pop_all()
        response.streaming_content = FileWrapper(file, 2**18)  # The response closes it.
        return response

    return handle


def _user_id(request: HttpRequest) -> int | None:
    """Only if the request has looked its user up already, since the database may be away."""
    user = getattr(request, "user", None)
    if type(user) is SimpleLazyObject:
        user = getattr(request, "_cached_user", None)
    return getattr(user, "pk", None)
