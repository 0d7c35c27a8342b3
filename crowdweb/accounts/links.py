"""One-time links, to pass on by hand."""

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse


def absolute(request: HttpRequest, name: str, secret: str) -> str:
    """At the public address if there is one: the link is for somebody else's browser."""
    path = reverse(name, args=[secret])
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
