"""The web server of `crowdweb serve`: waitress."""

import copy
import json
import socket
from contextlib import suppress
from typing import Any

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import Error, RequestEntityTooLarge

from crowdweb.core.errors import NO_ROOM
from crowdweb.server.chunked import largest_request


def create_server(listener: socket.socket) -> Any:
    server: Any = waitress.create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=16,
        connection_limit=500,
        max_request_body_size=largest_request()[0],
        clear_untrusted_proxy_headers=not settings.SECURE_PROXY_SSL_HEADER,
    )
    server.channel_class = _Channel
    return server


class _Refusal(Error):
    def __init__(self, code: int, reason: str, detail: str) -> None:
        self.code, self.reason, self.body = code, reason, detail

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        body = json.dumps({"detail": self.body}).encode()
        return f"{self.code} {self.reason}", [("Content-Type", "application/json")], body


class _Nowhere(list):
    def append(self, data: bytes) -> None:
        pass

    def close(self) -> None:
        pass


class _Parser(HTTPRequestParser):
    """waitress keeps a request in a temporary file before Django sees it, and hangs up if that fails."""

    adj: Any

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.adj = copy.copy(self.adj)
            self.adj.max_request_body_size = largest_request(self.path)[0]

    def received(self, data: bytes) -> int:
        try:
            consumed = super().received(data)
        except OSError:
            with suppress(OSError):
                self.body_rcv.buf.close()
            # A client reads no answer until it has sent everything.
            self.body_rcv.buf = _Nowhere()
            self.error = _Refusal(507, "Insufficient Storage", NO_ROOM)
            consumed = super().received(data)
        if isinstance(self.error, RequestEntityTooLarge):
            self.error = _Refusal(413, "Content Too Large", largest_request(self.path)[1])
        return consumed


class _Channel(HTTPChannel):
    parser_class = _Parser
