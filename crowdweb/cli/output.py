"""How the commands write: results to standard output or a file, and notes to standard error."""

import csv
import io
import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from aggregation import InputError


def warn(text: str) -> None:
    print(text, file=sys.stderr)


def write_csv(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with opened(path) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)


def print_json(value: object) -> None:
    with opened(None) as stream:
        print(json.dumps(value, indent=2, ensure_ascii=False), file=stream)


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """Standard output in UTF-8 whatever the locale, or a file that appears whole or not at all."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        yield sys.stdout
    elif path.exists() and not path.is_file():
        # A device or a pipe must not be replaced.
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        target = path.resolve()
        draft = target.with_name(f".{os.getpid()}-{secrets.token_hex(4)}.part")
        try:
            with draft.open("x", encoding="utf-8", newline="") as stream:
                yield stream
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from error
        finally:
            with suppress(OSError):
                draft.unlink()


def check_no_input(out: Path, inputs: Iterable[object]) -> None:
    """Refuse to write over a file that the command reads."""
    for one in inputs if out.is_file() else ():
        with suppress(OSError):
            if isinstance(one, str | Path) and out.samefile(one):
                raise InputError(f"{out}: It is an input, which is never changed. Give --out another file.")
