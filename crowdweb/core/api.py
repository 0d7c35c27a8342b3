"""What REST routes share: cursor paging, validation and the schema's common parts.

DRF's paginators are not used: they need a query set, and most lists are arrays.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from drf_spectacular.utils import extend_schema_field, inline_serializer
from rest_framework import serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from aggregation import InputError
from aggregation.readers import clean_cell, quoted
from crowdweb.core.files import check_request
from crowdweb.core.jobs.models import Job

MAX_ID = 2**53


class FirstRenderer(DefaultContentNegotiation):
    """Answers in JSON whatever `Accept` says, and leaves `?format=csv` to the routes that stream files."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderers = list(renderers)
        if len(renderers) > 1:  # The schema, as YAML or JSON.
            return super().select_renderer(request, renderers, format_suffix)
        return renderers[0], renderers[0].media_type


class Id(serializers.IntegerField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(min_value=1, max_value=MAX_ID, **kwargs)


class ImageKey(serializers.CharField):
    """Tidied as imports tidy it, so that the key that was sent with a vote finds its image."""

    def run_validation(self, data: Any = serializers.empty) -> str:
        return clean_cell(super().run_validation(data))


@extend_schema_field(str)
class _Cursor(serializers.IntegerField):
    """Clients get it as text that means nothing, so a route is free to change what it holds."""


class PageQuery(serializers.Serializer):
    cursor = _Cursor(
        required=False, min_value=0, max_value=MAX_ID, help_text="From the previous page's `next`."
    )
    limit = serializers.IntegerField(default=200, min_value=1, max_value=5000)


class Accepted(serializers.Serializer):
    job = serializers.IntegerField()


def valid(serializer: type[serializers.Serializer], data: Any, **options: Any) -> Any:
    """`data`, checked; else the request is refused."""
    checked = serializer(data=data, **options)
    if not isinstance(data, QueryDict):
        refuse_unknown(serializer().fields, data)
    checked.is_valid(raise_exception=True)
    return checked.validated_data


def valid_upload(request: Request, serializer: type[serializers.Serializer]) -> Any:
    """`valid` for a request with files. One that is too large is refused before its body is read."""
    check_request(request._request)
    given = valid(serializer, request.data)
    refuse_unknown(serializer().fields, request.data)
    return given


def refuse_unknown(fields: Collection[str], data: Any) -> None:
    """A misspelt field must not pass for one that was left out."""
    for number, item in enumerate(data if isinstance(data, list) else [data], start=1):
        for name in item if isinstance(item, dict) else ():
            if name not in fields:
                place = f"Item {number}: there" if isinstance(data, list) else "There"
                raise InputError(f"{place} is no field {quoted(name)}. It takes: {', '.join(fields)}.")


def page(request: Request, results: Sequence[Any], cursor: int | str | None, **pinned: Any) -> Response:
    """A list's answer. `cursor` finds the next page, and is None on the last.

    `pinned` goes into `next` too: what the order rests on, and must not change between pages.
    """
    if cursor is None:
        return Response({"next": None, "results": results})
    url = request.build_absolute_uri()
    for name, value in {"cursor": cursor, **pinned}.items():
        url = replace_query_param(url, name, value)
    return Response({"next": url, "results": results})


def window(request: Request, total: int, most: int | None = None) -> tuple[range, int | None]:
    """A page of an array that never changes, and the cursor of the next."""
    query = valid(PageQuery, request.query_params)
    start = min(query.get("cursor", 0), total)
    stop = min(start + min(query["limit"], most or total), total)
    return range(start, stop), stop if stop < total else None


def page_of_rows(
    request: Request,
    rows: QuerySet[Any],
    serializer: type[serializers.Serializer],
    newest_first: bool = False,
) -> Response:
    """A page of a query set by id, so that the last page is as fast as the first."""
    query = valid(PageQuery, request.query_params)
    if "cursor" in query:
        rows = rows.filter(**{"pk__lt" if newest_first else "pk__gt": query["cursor"]})
    found = list(rows.order_by("-pk" if newest_first else "pk")[: query["limit"] + 1])
    shown = found[: query["limit"]]
    data: Any = serializer(shown, many=True, context={"request": request}).data
    return page(request, data, shown[-1].pk if len(found) > len(shown) else None)


@cache
def paged(serializer: type[serializers.Serializer]) -> serializers.Serializer:
    """The schema of a list's answer."""
    fields = {"next": serializers.CharField(allow_null=True), "results": serializer(many=True)}
    return inline_serializer(f"{serializer.__name__.removesuffix('Serializer')}Page", fields)


def accepted(job: Job) -> Response:
    """The answer that `Accepted` describes."""
    return Response({"job": job.pk}, status=202)
