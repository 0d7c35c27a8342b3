"""The mapping that earlier imports teach for a file's header."""

from pathlib import Path
from typing import Any

from django.db.models import QuerySet

from aggregation import InputError, readers
from aggregation.readers.containers import unpack
from aggregation.readers.contract import quoted
from aggregation.readers.files import open_table
from aggregation.readers.mapping import AUTOMATIC
from crowdweb.imports.models import Import, Kind, State


def signature(source: Import, path: Path) -> str:
    """Of the file's header as it is found with no help; "" if it has none."""
    try:
        limits = readers.Limits.from_environment()
        return next(readers.open_votes(path, name=source.name, limits=limits)).signature
    except readers.NeedsChoice as question:
        return question.signature
    except InputError:
        return ""


def remembered(source: Import, path: Path, on_page: bool = False) -> tuple[dict[str, Any], str]:
    """The mapping to use, and a note if it was remembered. One that says more than the synset stands as it is."""
    last = earlier(source).filter(sha256=source.sha256).first()
    if last is None and source.signature:
        last = earlier(source).filter(signature=source.signature).first()
    if last is None or how(source.mapping):
        return source.mapping, ""
    taught = how(last.mapping)
    if last.sha256 != source.sha256:
        # These are about one file's contents. The API and the commands have always carried the last two over.
        own = {"worker_per_file", *(("answers", "encoding") if on_page else ())}
        own |= _unused(source, path) if taught.keys() & {"sheet", "encoding", "no_header"} else set()
        taught = {name: value for name, value in taught.items() if name not in own}
    if not taught:
        return source.mapping, ""
    used = f"the mapping ({', '.join(sorted(taught))}) of {last.name}, which had the same header"
    if source.mapping.get("on_remembered") == "refuse":
        raise InputError(
            f"{source.name} would be read with {used}, and on_remembered is refuse. Give it a mapping."
        )
    renames = [
        f"{quoted(answer)} is ignored" if name is None else f"{quoted(answer)} counts as {quoted(name)}"
        for answer, name in taught.get("answers", {}).items()
    ]
    warning = f" So {', '.join(renames[:10])}." if renames else ""
    return taught | source.mapping, f"Read with {used}.{warning}"


def _unused(source: Import, path: Path) -> set[str]:
    """A workbook may have the header of an earlier CSV file, and has no use for its encoding."""
    try:
        file = next(unpack(path, source.name, readers.Limits.from_environment(), []))
        return open_table(file, AUTOMATIC).unused
    except (InputError, StopIteration):
        return set()


def same_file(source: Import) -> QuerySet[Import]:
    """Earlier imports of these very bytes, read in the same way."""
    twins = earlier(source).filter(sha256=source.sha256)
    return twins.filter(pk__in=[twin.pk for twin in twins if how(twin.mapping) == how(source.mapping)])


def question_of(resolved: dict[str, Any]) -> str:
    return resolved.get("question") or resolved.get("label") or ""


def earlier(source: Import) -> QuerySet[Import]:
    done = source.project.imports.filter(state=State.DONE, kind=Kind.VOTES)
    return done.defer("changes").order_by("-pk")


def how(mapping: dict[str, Any]) -> dict[str, Any]:
    """How a file is read, without where its votes and pictures go."""
    return {name: value for name, value in mapping.items() if name != "synset" and not name.startswith("on_")}
