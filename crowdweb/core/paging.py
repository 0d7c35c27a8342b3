"""Pages of a list, such as an array.

A list that holds still has numbered pages. One that loses or gains items while somebody works through it is paged
by *position*: each item has a number that it keeps whatever happens to the others, and a page starts at one.
Counting from the top instead would skip as many items as had left.
"""

from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from django.core.paginator import Paginator
from django.http import HttpRequest

from aggregation.votes import Ints

#: Ascending, one for each item.
Positions = Sequence[int] | Ints


def from_position(positions: Positions, first: int, size: int) -> tuple[slice, int | None]:
    """The items of the page that starts at position `first`, and the position at which the next does."""
    start = bisect_left(positions, first)
    stop = min(start + size, len(positions))
    return slice(start, stop), int(positions[stop]) if stop < len(positions) else None


@dataclass(frozen=True)
class Pager:
    """The items from `start` to `stop` of `total`, for `_pager.html`."""

    start: int
    stop: int
    total: int
    size: int
    #: The neighbouring pages' query strings. Empty where there is no such page.
    previous: str
    next: str

    @classmethod
    def of(cls, request: HttpRequest, total: int, size: int = 48, holding: int = 0) -> Self:
        """The page that `?page=` numbers, or else the one that has the item `holding`."""
        page = Paginator(range(total), size).get_page(whole_number(request, "page") or holding // size + 1)
        previous = _link(request, {"page": page.number - 1}) if page.has_previous() else ""
        following = _link(request, {"page": page.number + 1}) if page.has_next() else ""
        return cls(page.end_index() - len(page), page.end_index(), total, size, previous, following)

    @classmethod
    def by_position(
        cls,
        request: HttpRequest,
        positions: Positions,
        size: int = 48,
        *,
        position_of: Callable[[int], int] = int,
        cursor_of: Callable[[int], int] = int,
        **pinned: int,
    ) -> Self:
        """The page that `?from=` starts, or the last one if nothing is left from there on.

        Where positions themselves can move, links hold a cursor that does not: `cursor_of` and `position_of`
        turn one into the other. `pinned` goes into the links too: what the order rests on.
        """

        def link(position: int) -> str:
            return _link(request, {"from": cursor_of(position), **pinned})

        total, cursor = len(positions), whole_number(request, "from")
        first = position_of(cursor) if cursor else 0
        if total and first > positions[-1]:
            first = positions[max(total - size, 0)]
        shown, onward = from_position(positions, first, size)
        previous = link(positions[max(shown.start - size, 0)]) if shown.start else ""
        return cls(shown.start, shown.stop, total, size, previous, "" if onward is None else link(onward))


def _link(request: HttpRequest, changes: dict[str, int]) -> str:
    query = request.GET.copy()
    for name, value in changes.items():
        query[name] = str(value)
    return f"?{query.urlencode()}"


def whole_number(request: HttpRequest, name: str) -> int | None:
    """A number from the query string. A mangled address just gives the default view."""
    return as_number(request.GET.get(name, ""))


def one_of(request: HttpRequest, name: str, allowed: Container[str]) -> str:
    """A word from the query string, or "" for the default view."""
    value = request.GET.get(name, "")
    return value if value in allowed else ""


def search_text(request: HttpRequest) -> str:
    """`?search=`, as a database takes it: PostgreSQL refuses a NUL, and SQLite a very long pattern."""
    return request.GET.get("search", "").replace("\0", "").strip()[:1000]


def as_number(text: str) -> int | None:
    """None unless the text is a whole number that any database can hold."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None


def as_ids(texts: Iterable[str]) -> list[int]:
    """Those of the texts that can be ids, each once."""
    return list(dict.fromkeys(filter(None, map(as_number, texts))))
