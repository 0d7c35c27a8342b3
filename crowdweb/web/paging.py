"""Numbered pages over something whose size is known."""

from dataclasses import dataclass

from django.http import HttpRequest


@dataclass(frozen=True)
class Pager:
    """For `_pager.html`."""

    number: int
    size: int
    total: int

    @classmethod
    def of(cls, request: HttpRequest, total: int, size: int = 48) -> "Pager":
        last = max(1, -(-total // size))
        return cls(min(max(whole_number(request, "page") or 1, 1), last), size, total)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)


def whole_number(request: HttpRequest, name: str) -> int | None:
    """A number from the query string. A mangled address just gives the default view."""
    text = request.GET.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None
