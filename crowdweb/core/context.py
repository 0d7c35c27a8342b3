"""The request or job that this thread works on, for every line that it logs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

log_context: ContextVar[dict[str, Any]] = ContextVar("log_context")


@contextmanager
def logging_with(**fields: Any) -> Iterator[None]:
    before = log_context.set(log_context.get({}) | fields)
    try:
        yield
    finally:
        log_context.reset(before)
