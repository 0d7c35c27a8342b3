"""Requests, pages and jobs: what all routes have in common."""

import secrets
import time
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import parse_qsl, urlsplit

import requests
from tqdm.auto import tqdm
from urllib3.exceptions import InvalidHeader
from urllib3.fields import RequestField
from urllib3.util import Retry

Json: TypeAlias = dict[str, Any]
#: Seconds to connect, and to wait for an answer.
_TIMEOUT = (10, 600)
_PIECE = 2**20
#: What the server or its proxy answers while it is busy or restarts.
_PASSING = (429, 502, 503, 504)
_CUT_OFF = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)


class ServerError(Exception):
    """The server refused a request, or a job failed. The message is the server's own."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        #: The HTTP status of a refusal. None for a failed job, or a download that broke off.
        self.status = status


class Connection:
    """Paths are relative to `/api/v1/`. While the server is away, a read is tried again for `patience` seconds."""

    def __init__(self, url: str, token: str, *, progress: bool = True, patience: float = 300) -> None:
        self.url, self.progress = url.rstrip("/").removesuffix("/api/v1"), progress
        self.patience, self._token, self._has_answered = patience, token.strip(), False
        self.session = requests.Session()
        self.session.auth = self._authorize

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As a mere header of the session, the token would give way to an entry in .netrc."""
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Any route, with the options of `requests`. Raises `ServerError` unless it succeeds."""
        address = f"{self.url}/api/v1/{path.lstrip('/')}"
        # A redirect would turn a POST into a GET, and the write would seem to have succeeded.
        options = {"timeout": _TIMEOUT, "allow_redirects": False, **options}
        response = self._send(method, address, options)
        if response.is_redirect:
            raise ServerError(f"{address} has moved to {response.headers['Location']}.", response.status_code)
        if not response.ok:
            is_ours = response.headers.get("Content-Type", "").startswith("application/json")
            detail = response.json().get("detail") if is_ours else None
            status = response.status_code
            raise ServerError(detail or f"{address}: {status} {response.reason}", status)
        return response

    def _send(self, method: str, address: str, options: Json) -> requests.Response:
        """A write is sent only once, as it may have taken effect although its answer was lost."""
        deadline = time.monotonic() + (self.patience if method.upper() == "GET" else 0)
        pause = 0.25
        while True:
            pause = min(2 * pause, 10)
            try:
                response = self.session.request(method, address, **options)
            except _CUT_OFF:
                # An address that has never answered is more likely mistyped than restarting.
                if not self._has_answered or time.monotonic() + pause > deadline:
                    raise
            else:
                self._has_answered = True
                if response.status_code not in _PASSING:
                    return response
                with suppress(InvalidHeader):
                    pause = Retry().get_retry_after(response.raw) or pause
                if time.monotonic() + pause > deadline:
                    return response
                response.close()
            time.sleep(pause)

    def get(self, path: str, **query: Any) -> Json:
        return self.request("GET", path, params=query).json()

    def post(self, path: str, body: Any = None) -> Json:
        response = self.request("POST", path, json=body)
        return response.json() if response.content else {}

    def post_file(
        self, path: str, name: str, file: IO[bytes], fields: Mapping[str, str] | None = None
    ) -> Json:
        """Send a file as it is read, so that its size takes no memory."""
        boundary = secrets.token_hex(16)

        def start(field: str, filename: str | None = None) -> bytes:
            part = RequestField(field, b"", filename)
            part.make_multipart()
            return f"--{boundary}\r\n{part.render_headers()}".encode()

        def body() -> Iterator[bytes]:
            for field, value in (fields or {}).items():
                yield start(field) + value.encode() + b"\r\n"
            yield start("file", name)
            yield from iter(lambda: file.read(_PIECE), b"")
            yield f"\r\n--{boundary}--\r\n".encode()

        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return self.request("POST", path, data=body(), headers=headers).json()

    def results(self, path: str, **query: Any) -> Iterator[Json]:
        """Every item of a list, page after page."""
        query = {"limit": 5000} | query
        while True:
            page = self.get(path, **query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only its query, because behind a proxy the server may not know the address that reaches it.
            query = dict(parse_qsl(urlsplit(page["next"]).query, keep_blank_values=True))

    def download(self, path: str, target: str | PathLike[str], **query: Any) -> Path:
        """Save a route's answer as a file, whole or not at all."""
        target = Path(target)
        partial = target.with_name(f"{target.name}.part")
        response = self.request("GET", path, params=query, stream=True)
        try:
            with response, partial.open("wb") as file:
                file.writelines(response.iter_content(_PIECE))
            if response.headers.get("Content-Type") == "application/zip":
                zipfile.ZipFile(partial).close()  # It may have no stated length, but it ends with its index.
            return partial.replace(target)
        except (*_CUT_OFF, zipfile.BadZipFile) as error:
            raise ServerError(f"The download broke off, so {target} was not saved. Try again.") from error
        finally:
            partial.unlink(missing_ok=True)

    def wait(self, job: int | Json) -> Json:
        """Wait for a job, given by its id or by the answer that named it, and give its `result`.

        The result's `notes` are shown as warnings.
        """
        return self._show_notes(self._watch(job), stacklevel=2)

    def _show_notes(self, result: Json, stacklevel: int) -> Json:
        for note in (result or {}).get("notes", []):
            warnings.warn(note, stacklevel=stacklevel + 1)
        return result

    def _watch(self, job: int | Json) -> Json:
        path = f"jobs/{job if isinstance(job, int) else job['job']}/"
        state, pause = self.get(path), 0.05
        look = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
        with tqdm(desc=state["title"], total=1, bar_format=look, disable=not self.progress) as bar:
            while state["status"] not in ("done", "failed"):
                bar.n = state["progress"]
                bar.set_postfix_str(state["step"])
                time.sleep(pause := min(1.5 * pause, 1))
                state = self.get(path)
            if state["status"] == "failed":
                raise ServerError(state["error"])
            bar.n = 1
            bar.set_postfix_str("")
        return state["result"]
