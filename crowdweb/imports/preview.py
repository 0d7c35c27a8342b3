"""What a draft would import. Worked out when the file or its mapping changes, and kept in the draft's report."""

import base64
from collections import Counter
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

from django.db.models import Q
from django.db.models.functions import Length
from django.urls import reverse

from aggregation import InputError, readers
from crowdweb.imports import archives, decoding, definitions, files, labels, pictures, saved_mappings
from crowdweb.imports.matching import File, Name, match
from crowdweb.imports.models import Import, Kind, State
from crowdweb.imports.report import LISTED, relevant
from crowdweb.synsets.models import Image

#: A preview reads no further, so it is as quick for a huge file as for a small one.
SAMPLE_VOTES = 30_000
_ROWS = 8
#: All their first votes go into one query.
_LENT_TO = 20


def refresh(source: Import, first: bool = False) -> None:
    """The first look at a file also finds the mapping that its header had last time."""
    try:
        with files.local(source) as path:
            source.report = _look(source, path, first)
    except readers.NeedsChoice as question:
        source.report = question_in(question)
    except InputError as error:
        # With the columns and questions, so that a wrong pick among them can be taken back.
        kept = {name: source.report.get(name, []) for name in ("columns", "questions")}
        source.report = {"refusal": str(error)} | kept
    fields = ("kind", "mapping", "signature", "report")
    Import.objects.filter(pk=source.pk, state=State.DRAFT).update(**{f: getattr(source, f) for f in fields})


def lend_pictures(upload: Import, sources: list[Import]) -> None:
    """Show an upload's pictures, before they are imported, in the previews of the votes that came with it."""
    drafts = [source for source in sources if source.report.get("first_votes")][:_LENT_TO]
    if drafts:
        with files.local(upload) as path, archives.opened(path, upload.name) as contents:
            _add_pictures(
                upload, contents, [vote for draft in drafts for vote in draft.report["first_votes"]]
            )
        Import.objects.bulk_update(drafts, ["report"])


def is_clear(source: Import) -> bool:
    return not {"question", "refusal"} & source.report.keys()


def question_in(error: readers.NeedsChoice) -> dict[str, Any]:
    # The rest of the message is about flags.
    problem = str(error).partition(" Choose ")[0].removeprefix(f"{error.name}: ")
    question = {"problem": problem, "field": error.field, "candidates": error.candidates[:500]}
    questions = question["candidates"] if error.field == "question" else []
    return {"question": question, "columns": error.columns[:500], "questions": questions}


def holds_votes(source: Import, path: Path, contents: archives.Contents) -> bool:
    """Whether to read votes from it. Beside pictures, files that are plainly no votes are no reason to refuse."""
    if not (contents.pictures and contents.others):
        return not contents.pictures
    try:
        mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
        next(readers.open_votes(path, mapping, name=source.name, limits=limits))
    except InputError as error:
        return not str(error).startswith(f"{source.name}: The ZIP file holds no votes.")
    return True


def _look(source: Import, path: Path, first: bool) -> dict[str, Any]:
    if source.kind == Kind.DEFINITIONS:
        rows = definitions.read(source, path)
        matches = definitions.match(rows, source.project.synsets.visible())
        shown = [row for _, row in matches] or rows
        return {"definitions": {"read": len(rows), "synsets": len(matches)}, "rows": shown[:_ROWS]}
    if source.kind in (Kind.LABELS, Kind.TRUTH):
        return _labels(source, path)
    with archives.opened(path, source.name) as contents:
        found: dict[str, Any] = {"pictures": len(contents.pictures)}
        if source.kind == Kind.PICTURES or not holds_votes(source, path, contents):
            if not contents.pictures:
                raise InputError(f"{source.name}: There are no pictures in it.")
            source.kind = Kind.PICTURES
            return found
        found |= _remembered_votes(source, path) if first else _votes(source, path)
        _add_pictures(source, contents, found["first_votes"])
    return found


def _remembered_votes(source: Import, path: Path) -> dict[str, Any]:
    source.signature = saved_mappings.signature(source, path)
    given, (source.mapping, note) = source.mapping, saved_mappings.mapping(source)
    if note:
        try:
            return _votes(source, path) | {"remembered": note}
        except InputError:
            source.mapping = given
    return _votes(source, path)


def _add_pictures(source: Import, contents: archives.Contents, votes: list[dict[str, Any]]) -> None:
    """Give each vote the `src` of the picture that it would get: from the same ZIP, the project or its address."""
    names = {Name.of(vote["picture"]) for vote in votes}
    groups = {name.group for name in names}
    entries = [entry for entry in contents.pictures if Name.of(entry.path).group in groups]
    candidates = [File(-1 - index, entry.path, entry.path) for index, entry in enumerate(entries)]
    alike = reduce(or_, (Q(path__icontains=f"{name.stem[:200]}.") for name in names), Q(pk=0))
    stored = source.project.pictures.filter(alike, imports__state=State.DONE).order_by(Length("path"))
    candidates += map(File._make, stored.values_list("pk", "path", "sha256")[:2000])
    addresses = {}
    for name in names:
        group = [file for file in candidates if Name.of(file.path).group == name.group]
        if group and (picture := match([name], group, set())[name].picture):
            addresses[name] = (
                reverse("thumbnail", args=[picture]) if picture > 0 else _inline(entries[-1 - picture])
            )
    for vote in votes:
        remote = Image(key=vote["image"], location=vote["picture"]).remote_url
        vote["src"] = addresses.get(Name.of(vote["picture"])) or vote.get("src") or remote


def _inline(entry: archives.Entry) -> str:
    try:
        decoded = decoding.decode(pictures.read(entry))
    except InputError:
        return ""
    kind = "jpeg" if decoded.thumbnail or decoded.extension == ".jpg" else decoded.extension[1:]
    return f"data:image/{kind};base64,{base64.b64encode(decoded.thumbnail or decoded.data).decode()}"


def _votes(source: Import, path: Path) -> dict[str, Any]:
    mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
    summary = readers.inspect(path, mapping, name=source.name, limits=limits, max_votes=SAMPLE_VOTES)
    first = summary["files"][0]
    question = saved_mappings.question_of(first["mapping"])
    twin = saved_mappings.same_file(source).first()
    synset = saved_mappings.default_synset(source, 0, first["default_synset"], question)
    joining = (
        [] if first["mapping"].get("synset_column") else saved_mappings.joining(source, first["name"], synset)
    )
    return {
        **{name: summary[name] for name in ("format", "layout", "questions", "mapping", "partial")},
        **{name: summary[name] for name in ("votes", "images", "workers", "skipped", "first_skipped")},
        # As pairs, because PostgreSQL would reorder an object's keys.
        **{name: list(summary[name].items())[: limits.choices] for name in ("labels", "answers")},
        "notes": relevant(summary["notes"]),
        "columns": summary["columns"][:500],
        "first_votes": summary["first_votes"][:_ROWS],
        "file_count": len(summary["files"]),
        "synset": synset,
        "warnings": joining,
        "synsets": [synset["name"] for synset in summary["synsets"][:LISTED]],
        "synset_count": len(summary["synsets"]),
        "truths": sum(synset["truth"] for synset in summary["synsets"]),
        "twin": twin.name if twin else "",
    }


def _labels(source: Import, path: Path) -> dict[str, Any]:
    rows = labels.read(source, path)
    skipped: Counter[str] = Counter()
    answers = labels.resolve(source, rows, lambda skip: skipped.update([skip.reason]))
    return {
        "true_labels": sum(map(len, answers.values())),
        "rows": [(row.synset, row.image, row.label) for row in rows[:_ROWS]],
        "synsets": [synset.name for synset in answers][:LISTED],
        "synset_count": len(answers),
        "skipped": dict(skipped),
    }
