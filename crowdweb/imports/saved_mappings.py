"""What earlier imports teach about a file: how its header was read, and what a synset calls its answers."""

from typing import Any

from django.db.models import QuerySet

from aggregation import InputError, readers
from aggregation.readers import AUTOMATIC, ask, open_table, unpack
from crowdweb.imports.files import Files, Opened
from crowdweb.imports.models import Kind, State, Upload
from crowdweb.synsets.models import Synset

#: These say what one file's cells mean, so another file with the same header never gets them.
_OWN_MEANING = {"answers", "no_vote", "rejected", "models", "match_by", "encoding"}
_OWN_MEANING |= {"worker_per_file", "synset_per_file"}


def recall(files: Files, on_page: bool = False) -> list[str]:
    """Give the files of votes the mappings that their headers had last time. Gives notes that say so."""
    return [note for file in files.each(Kind.VOTES) if (note := _recall(file, on_page))]


def _recall(file: Opened, on_page: bool) -> str:
    """A mapping that says more than the synset stands as it is."""
    upload = file.upload
    last = earlier(upload).filter(sha256=upload.sha256).first()
    if last is None and upload.signature:
        last = earlier(upload).filter(signature=upload.signature).first()
    if last is None or how(upload.mapping):
        return ""
    taught, is_twin = how(last.mapping), last.sha256 == upload.sha256
    if not is_twin:
        own = _OWN_MEANING | (_unused(file) if taught.keys() & {"sheet", "no_header"} else set())
        taught = {name: value for name, value in taught.items() if name not in own}
    if not taught:
        return ""
    used = f"the mapping ({', '.join(sorted(taught))}) of {last.name}, which had the same header"
    answer = upload.mapping.get("on_remembered")
    if answer == "refuse" or not (answer or on_page or is_twin):
        question = ask(upload.name, f"It would be read with {used}.", "on_remembered", ["use"])
        raise InputError(f"{question} Or give it a mapping of its own: {{}} reads it as it is.")
    upload.mapping = taught | upload.mapping
    return f"Read with {used}."


def _unused(file: Opened) -> set[str]:
    """A CSV file may have the header of an earlier workbook, and has no use for its sheet."""
    try:
        table = next(unpack(file.path, file.upload.name, None, []))
        return open_table(table, AUTOMATIC).unused
    except (InputError, StopIteration):
        return set()


def renames_of(upload: Upload, synset: Synset) -> dict[str, str | None]:
    """How the answers of a synset's files were renamed on their way in. Its later files mean the same by them."""
    fed = earlier(upload).filter(source__synsets=synset, mapping__has_key="answers").reverse()
    return {
        answer: name
        for other in fed
        if any(file["synset"] in ("", synset.key) for file in other.found.get("files", []))
        for answer, name in other.mapping["answers"].items()
    }


def same_file(upload: Upload) -> QuerySet[Upload]:
    """Earlier uploads of these very bytes, read in the same way."""
    twins = earlier(upload).filter(sha256=upload.sha256)
    return twins.filter(pk__in=[twin.pk for twin in twins if how(twin.mapping) == how(upload.mapping)])


def question_of(reading: readers.Reading) -> str:
    return reading.mapping.question or reading.mapping.label or ""


def earlier(upload: Upload, *states: str) -> QuerySet[Upload]:
    """The project's files of votes that are imported, or in one of these further states. The latest first."""
    kind = Kind.DATASET if upload.kind == Kind.DATASET else Kind.VOTES
    ours = Upload.objects.filter(source__project=upload.source.project_id, kind=kind)
    return ours.filter(source__state__in=[State.DONE, *states]).order_by("-pk")


def how(mapping: dict[str, Any]) -> dict[str, Any]:
    """How a file is read, without where its votes and pictures go."""
    where = ("synset", "images_of", "on_merge", "on_clash", "on_remembered")
    return {name: value for name, value in mapping.items() if name not in where}
