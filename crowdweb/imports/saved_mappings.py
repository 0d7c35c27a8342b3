"""What earlier imports teach about a file: the mapping for its header, and the synset for its votes."""

from pathlib import Path
from typing import Any

from django.db.models import QuerySet

from aggregation import InputError, readers
from aggregation.readers.contract import quoted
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


def mapping(source: Import) -> tuple[dict[str, Any], str]:
    """The mapping to use, and a note if it was remembered. One that says more than the synset stands as it is."""
    if _how(source.mapping):
        return source.mapping, ""
    earlier = _earlier(source).filter(sha256=source.sha256).first()
    if earlier is None and source.signature:
        earlier = _earlier(source).filter(signature=source.signature).first()
    if earlier is None or not _how(earlier.mapping):
        return source.mapping, ""
    fields = ", ".join(sorted(_how(earlier.mapping)))
    note = f"Read with the mapping ({fields}) of {earlier.name}, which had the same header."
    return _how(earlier.mapping) | source.mapping, note


def same_file(source: Import) -> QuerySet[Import]:
    """Earlier imports of these very bytes, read in the same way."""
    twins = _earlier(source).filter(sha256=source.sha256)
    return twins.filter(pk__in=[twin.pk for twin in twins if _how(twin.mapping) == _how(source.mapping)])


def default_synset(source: Import, number: int, name: str, question: str) -> str:
    """For the votes that name no synset in the import's `number`th file, which suggests `name`.

    The same bytes go where they went before, whatever the file is called now. Another question gets a synset of
    its own, or its answers would replace those to the first.
    """
    for twin in _earlier(source).filter(sha256=source.sha256):
        for file in twin.report.get("files", [])[number : number + 1]:
            if file["question"] == question and file["synset"]:
                return file["synset"]
    for other in _earlier(source).filter(signature=source.signature, synsets__key=name)[:1]:
        if any(file["synset"] == name and file["question"] != question for file in other.report["files"]):
            return f"{name} ({question})"
    return name


def joining(source: Import, file: str, name: str) -> list[str]:
    """A warning if only a file's name, which may be as common as votes.csv, leads it to a synset with votes."""
    named = source.mapping.get("synset") or name not in file or same_file(source).exists()
    synset = None if named else source.project.synsets.visible().filter(key=name).first()
    if synset is None:
        return []
    return [
        f"By its name, {file} goes to the synset {quoted(synset.name)}, which has votes already. "
        "If it is about something else, it needs a synset of its own."
    ]


def question_of(resolved: dict[str, Any]) -> str:
    return resolved.get("question") or resolved.get("label") or ""


def _earlier(source: Import) -> QuerySet[Import]:
    done = source.project.imports.filter(state=State.DONE, kind=Kind.VOTES)
    return done.defer("changes").order_by("-pk")


def _how(mapping: dict[str, Any]) -> dict[str, Any]:
    """The synset is about one file, and the rest about all with its header."""
    return {name: value for name, value in mapping.items() if name != "synset"}
