"""Run a `crowdweb` command in this process."""

import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from crowdweb.cli import main


class Ran(NamedTuple):
    out: str
    err: str
    #: The message that the command exited with, or None.
    refusal: str | None

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


def crowdweb(*arguments):
    out, err, refusal = io.StringIO(), io.StringIO(), None
    with patch("sys.argv", ["crowdweb", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            refusal = str(stop.code)
    return Ran(out.getvalue(), err.getvalue(), refusal)
