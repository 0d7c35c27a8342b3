"""Requests that state no length, as `curl -T -` and streaming clients send them.

Django reads such a request as empty. waitress measures it first; gunicorn leaves that to the application.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from aggregation.readers import Limits
from crowdweb.core.errors import NO_ROOM

TOO_LARGE = "The upload is larger than CROWDWEB_MAX_UPLOAD_BYTES allows."
TOO_LARGE_FOR_A_WORKER = "A request to a collection's link may hold at most 1 MiB."
_PIECE = 2**20


def largest_request(path: str = "") -> tuple[int, str]:
    """In bytes, and what a larger one is told: the largest file with its form, but little from a stranger."""
    if path.startswith(("/collect/", "/api/v1/collect/")):
        return _PIECE, TOO_LARGE_FOR_A_WORKER
    return Limits.from_environment().file_bytes + _PIECE, TOO_LARGE


def measured(application: WSGIApplication) -> WSGIApplication:
    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("CONTENT_LENGTH") or "HTTP_TRANSFER_ENCODING" not in environ:
            return application(environ, start_response)
        limit, too_large = largest_request(environ.get("PATH_INFO", ""))
        source, size, stored = environ["wsgi.input"], 0, True
        body = SpooledTemporaryFile(_PIECE)  # noqa: SIM115
        try:
            while size <= limit and (piece := source.read(_PIECE)):
                size += len(piece)
                try:
                    if stored:
                        body.write(piece)
                        body.flush()
                except OSError:  # Read on, because a client reads no answer until it has sent everything.
                    stored = False
            if size > limit:
                return _refuse(start_response, "413 Content Too Large", too_large)
            if not stored:
                return _refuse(start_response, "507 Insufficient Storage", NO_ROOM)
            body.seek(0)
            # Django has read all that it wants of the body by the time that it returns.
            return application(environ | {"wsgi.input": body, "CONTENT_LENGTH": str(size)}, start_response)
        finally:
            with suppress(OSError):
                body.close()

    return call


def _refuse(start_response: StartResponse, status: str, detail: str) -> list[bytes]:
    start_response(status, [("Content-Type", "application/json")])
    return [json.dumps({"detail": detail}).encode()]
