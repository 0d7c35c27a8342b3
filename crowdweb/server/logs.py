"""One JSON object per log line, or plain text at a terminal. The settings load this, so it uses no models."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

from crowdweb.core.context import log_context

_PASSWORD_IN_URL = re.compile(r"(?<=://)([^\s/:@]*):[^\s/]*@")
#: API tokens, invitations, session keys and signatures are all long and random. Names in code are not.
_TOKEN = re.compile(r"(?<![\w-])(?=[\w-]*[A-Z0-9])[\w-]{32,}", re.ASCII)


def without_secrets(text: str) -> str:
    """Django and gunicorn log a failing request's path, and an invitation's path is a secret."""
    return _TOKEN.sub("[hidden]", _PASSWORD_IN_URL.sub(r"\1:[hidden]@", text))


class Formatter(logging.Formatter):
    """A record's `fields`, given as `extra`, become keys of its line."""

    def __init__(self, plain: bool) -> None:
        super().__init__()
        self.plain = plain

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {**log_context.get({}), **getattr(record, "fields", {})}
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = without_secrets(record.getMessage())
        trace = without_secrets(self.formatException(record.exc_info)) if record.exc_info else ""
        if self.plain:
            pairs = "".join(f" {name}={value}" for name, value in fields.items())
            return f"{time} {record.levelname} {message}{pairs}\n{trace}".rstrip()
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": message}
        return json.dumps(line | fields | ({"traceback": trace} if trace else {}), default=str)
