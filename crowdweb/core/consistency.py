"""Reading the database as it was at one moment, while others go on writing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from django.db import connection, transaction
from django.http import HttpRequest

P = ParamSpec("P")
R = TypeVar("R")


@contextmanager
def read_transaction() -> Iterator[None]:
    """Every query sees the database as the first did, and no writer waits. For reading only."""
    if connection.in_atomic_block:  # The caller's transaction has settled what it sees.
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # atomic() would take the write lock.
            try:
                yield
            finally:
                connection.connection.rollback()


def consistent_read(
    view: Callable[Concatenate[HttpRequest, P], R],
) -> Callable[Concatenate[HttpRequest, P], R]:
    """For a page that shows a job's progress or else its outcome.

    If the job ended between two of its queries, it would show neither, and never load again.
    """

    @wraps(view)
    def steady(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if request.method not in ("GET", "HEAD"):
            return view(request, *args, **kwargs)
        with read_transaction():
            return view(request, *args, **kwargs)

    return steady
