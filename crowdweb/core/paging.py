"""Numbered pages over something whose size is known, such as an array."""

from django.core.paginator import Page, Paginator
from django.http import HttpRequest


class Pager(Page):
    """Django's page of row numbers, for `_pager.html`."""

    @classmethod
    def of(cls, request: HttpRequest, total: int, size: int = 48) -> "Pager":
        page = Paginator(range(total), size).get_page(whole_number(request, "page") or 1)
        return cls(page.object_list, page.number, page.paginator)

    @property
    def size(self) -> int:
        return self.paginator.per_page

    @property
    def total(self) -> int:
        return self.paginator.count

    @property
    def start(self) -> int:
        return self.stop - len(self)

    @property
    def stop(self) -> int:
        return self.end_index()


def whole_number(request: HttpRequest, name: str) -> int | None:
    """A number from the query string. A mangled address just gives the default view."""
    text = request.GET.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 16 else None
