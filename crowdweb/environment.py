"""Typed reads of the environment, for the settings file."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import dj_database_url

from aggregation import InputError


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < 1:
        raise InputError(f"{name} must be a positive whole number, not {value!r}.")
    return int(value)


def choice(name: str, *choices: str) -> str:
    """One of `choices`, by default the first."""
    value = text(name, choices[0]).lower()
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def url(name: str, example: str, *schemes: str) -> SplitResult | None:
    """The message for a bad one does not repeat it, since it may hold a password."""
    if not text(name):
        return None
    with suppress(ValueError):
        parts = urlsplit(text(name))
        if parts.scheme in schemes and parts.port != 0:
            return parts
    raise InputError(f"{name} must look like {example}, with special characters percent-encoded.")


def site(name: str) -> SplitResult | None:
    parts = url(name, "https://crowdweb.example.org", "http", "https")
    if parts and (not parts.hostname or parts.username or parts.path.strip("/") or parts.query):
        raise InputError(f"{name} must look like https://crowdweb.example.org, with no path.")
    return parts


def database(name: str) -> dict[str, Any] | None:
    if url(name, "postgresql://USER:PASSWORD@HOST/NAME", "postgres", "postgresql", "sqlite"):
        return dict(dj_database_url.parse(text(name)))
    return None


def stored_secret(path: Path) -> str:
    """The secret kept in `path`, made on first use."""
    if not path.exists():
        # Linking a finished file into place lets processes that start together agree on one secret.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.link(draft.name, path)
    return path.read_text().strip()
