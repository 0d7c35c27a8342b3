"""What an import has to tell: counts, notes, and a CSV of all that it could not use."""

import csv
import io
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.http import Http404, StreamingHttpResponse

from aggregation import InputError
from aggregation.pixels import printable
from aggregation.readers import Skip
from crowdweb.core.downloads import csv_chunks, download, escape_row
from crowdweb.core.files import new_name
from crowdweb.imports.models import Import, State
from crowdweb.synsets.models import Synset

#: A report lists this many of a kind at most, so that its page stays small.
LISTED = 50
#: A preview shows so many of a file's first rows.
ROWS = 8
_EXAMPLES = 3
_HEADER = ("file", "row", "reason", "image", "worker", "answer", "detail")


def relevant(notes: Iterable[str]) -> list[str]:
    """The readers pass over a ZIP's pictures and say so, but an import takes them."""
    return [note for note in dict.fromkeys(notes) if "Passed over. Pictures" not in note][:LISTED]


class Report:
    def __init__(self) -> None:
        self.parts: dict[str, Any] = {}
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()
        self._examples: dict[str, list[str]] = {}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._text = io.TextIOWrapper(self._file, "utf-8", "replace", newline="")
        self._rows = csv.writer(self._text)
        self._rows.writerow(_HEADER)

    def close(self) -> None:
        self._text.close()

    def list_synsets(self, synsets: Sequence[Synset]) -> None:
        self.parts["synsets"] = [{"id": synset.pk, "name": synset.name} for synset in synsets[:LISTED]]
        self.parts["synset_count"] = len(synsets)

    def skip(self, skip: Skip, detail: str = "") -> None:
        """Row 0 stands for a whole file, or for an image that no row is to blame for."""
        self.skipped[skip.reason] += 1
        if self.skipped[skip.reason] <= _EXAMPLES:
            place = f"row {skip.row:,}" if skip.row else (skip.image or skip.file)[-120:]
            example = f"{place} ({printable(detail[:160])})" if detail else place
            self._examples.setdefault(skip.reason, []).append(example)
        row = (skip.file, skip.row or "", skip.reason, skip.image, skip.worker, skip.answer, detail)
        self._rows.writerow(escape_row(row))

    def no_votes(self, name: str) -> InputError:
        reasons = ", ".join(f"{reason} ({number:,})" for reason, number in self.skipped.most_common())
        return InputError(f"{name}: There are no votes." + f" Skipped: {reasons}." * bool(reasons))

    def save_skipped(self, atomic: Callable[[], AbstractContextManager[Any]], source: Import) -> None:
        if self.skipped:
            if source.skipped.name:
                default_storage.delete(source.skipped.name)
            source.skipped = name = new_name("skipped", source.project_id, ".csv")
            with atomic():
                source.save(update_fields=["skipped"])
            self._text.seek(0)
            default_storage.save(name, File(self._file))
            self._text.seek(0, io.SEEK_END)

    def to_dict(self) -> dict[str, Any]:
        notes = relevant(self.notes)
        return self.parts | {"skipped": dict(self.skipped), "examples": self._examples, "notes": notes}


def download_skipped(source: Import) -> StreamingHttpResponse:
    name = source.skipped.name if source.state in (State.DONE, State.UNDONE) else None
    if name and not default_storage.exists(name):
        raise Http404("The file of skipped rows is missing.")
    return download(_chunks(name) if name else csv_chunks(_HEADER, []), f"{source.name} skipped", "csv")


def _chunks(name: str) -> Iterator[bytes]:
    with default_storage.open(name) as stored:
        yield from stored.chunks()
