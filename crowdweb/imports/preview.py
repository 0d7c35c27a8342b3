"""What a draft would import. Worked out when the file or its mapping changes, and kept in the draft's report."""

import base64
from collections import Counter
from collections.abc import Iterator
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Length
from django.urls import reverse

from aggregation import InputError, readers
from aggregation.choices import fold
from aggregation.matching import File, Name, match
from aggregation.pixels import archives
from aggregation.readers.collect import collect
from aggregation.readers.contract import quoted, without_advice
from aggregation.readers.side_tables import LABEL_FIELDS
from aggregation.votes import build
from crowdweb.imports import decoding, definitions, destinations, files, labels, saved_mappings
from crowdweb.imports.models import Import, Kind, State
from crowdweb.imports.report import LISTED, relevant
from crowdweb.synsets.models import Image, Synset
from crowdweb.votes.staging import gathered

#: A preview reads no further, so it is as quick for a huge file as for a small one.
SAMPLE_VOTES = 30_000
_ROWS = 8
#: All their first votes go into one query.
_LENT_TO = 20
#: The first so many files of a ZIP are compared with what is stored.
_SETTLED = 20
#: The mapping's fields that each kind of file but votes has a use for.
USABLE: dict[str, set[str]] = {
    Kind.LABELS: LABEL_FIELDS,
    Kind.TRUTH: LABEL_FIELDS,
    Kind.PICTURES: {"synset"},
    Kind.DEFINITIONS: set(),
}


def refresh(source: Import, first: bool = False, on_page: bool = False) -> None:
    """The first look at a file also finds the mapping that its header had last time."""
    # With the columns and questions, so that a wrong pick among them can be taken back.
    kept = {name: source.report.get(name, []) for name in ("columns", "questions")}
    try:
        with files.local(source) as path:
            try:
                source.report = _look(source, path, first, on_page)
            except readers.NeedsChoice as question:
                source.report = question_in(question)
                source.report["columns"] = source.report["columns"] or kept["columns"]
                if source.kind == Kind.VOTES and not question.field.startswith("on_"):
                    source.report["readings"] = _candidates(source, path, question)
    except InputError as error:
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
    problem = without_advice(str(error)).removeprefix(f"{error.name}: ")
    question = {"problem": problem, "field": error.field, "candidates": error.candidates[:500]}
    questions = question["candidates"] if error.field == "question" else []
    return {"question": question, "columns": error.columns[:500], "questions": questions}


def _candidates(source: Import, path: Path, question: readers.NeedsChoice) -> list[dict[str, Any]]:
    """What the first few answers to a question would read, to show side by side."""
    mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
    shown = []
    for answer, read in readers.candidate_readings(path, mapping, question, source.name, limits):
        if isinstance(read, InputError):
            stop = without_advice(str(read)).removeprefix(f"{source.name}: ")
            shown.append(
                {"answer": answer, "asks" if isinstance(read, readers.NeedsChoice) else "refusal": stop}
            )
        else:
            counts = {name: read[name] for name in ("votes", "images", "workers", "partial")}
            examples = {"choices": list(read["labels"])[:12], "first_votes": read["first_votes"][:3]}
            shown.append({"answer": answer, "choice_count": len(read["labels"])} | counts | examples)
    return shown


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


def _look(source: Import, path: Path, first: bool, on_page: bool) -> dict[str, Any]:
    check_mapping(source)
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
        found |= (_remembered_votes if first else _votes)(source, path, on_page)
        _add_pictures(source, contents, found["first_votes"])
    return found


def check_mapping(source: Import) -> None:
    """What is stated is never dropped silently. The readers of votes and labels check their own fields."""
    if source.kind in (Kind.PICTURES, Kind.DEFINITIONS):
        readers.Mapping.from_dict(source.mapping).check_only(source.name, *USABLE[source.kind])


def _remembered_votes(source: Import, path: Path, on_page: bool) -> dict[str, Any]:
    source.signature = saved_mappings.signature(source, path)
    given, (source.mapping, note) = source.mapping, saved_mappings.remembered(source, path, on_page)
    if note:
        try:
            return _votes(source, path, on_page) | {"remembered": note}
        except InputError as error:
            # The API's preview shows what its import would do, which is to fail.
            if not on_page or getattr(error, "field", "") == "on_merge":
                raise
            source.mapping = given
    return _votes(source, path, on_page)


def _add_pictures(source: Import, contents: archives.Contents, votes: list[dict[str, Any]]) -> None:
    """Give each vote the `src` of the picture that it would get: from the same ZIP, the project or its address."""
    names = {Name.of(vote["picture"]) for vote in votes}
    groups = {name.group for name in names}
    entries = [entry for entry in contents.pictures if Name.of(entry.path).group in groups]
    candidates = [File(-1 - index, entry.path, entry.path) for index, entry in enumerate(entries)]
    alike = reduce(or_, (Q(path__icontains=f"{name.stem[:200]}.") for name in names), Q(pk=0))
    own = Q(synset=None) | Q(synset__key=source.mapping.get("synset", ""))
    stored = source.project.pictures.filter(alike, own, imports__state=State.DONE).order_by(Length("path"))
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
        decoded = decoding.decode(entry.read(settings.MAX_IMAGE_PIXELS))
    except InputError:
        return ""
    kind = "jpeg" if decoded.thumbnail or decoded.extension == ".jpg" else decoded.extension[1:]
    return f"data:image/{kind};base64,{base64.b64encode(decoded.thumbnail or decoded.data).decode()}"


def _votes(source: Import, path: Path, on_page: bool) -> dict[str, Any]:
    mapping, limits = readers.Mapping.from_dict(source.mapping), readers.Limits.from_environment()
    source.signature = source.signature or saved_mappings.signature(source, path)
    settled: list[destinations.Destination] = []

    def readings(on_skip: readers.OnSkip) -> Iterator[readers.Reading]:
        opening = partial(readers.open_votes, path, mapping, name=source.name, limits=limits)
        for number, (reading, again) in enumerate(zip(opening(on_skip=on_skip), opening(), strict=True)):
            if number < _SETTLED and (batch := next(gathered(again.batches()), None)):
                settled.append(destinations.settle(source, number, again, batch, on_page))
                reading.default_synset = settled[-1].name
            yield reading

    contents = collect(readings, limits, SAMPLE_VOTES)
    joined = {name: synset for found in settled for name, synset in found.joined.items()}
    ruled = [note for name, synset in joined.items() if (note := _apply_rules(contents, name, synset))]
    summary = readers.summarise(contents)
    twin = saved_mappings.same_file(source).first()
    return {
        **{
            name: summary[name]
            for name in ("format", "layout", "encoding", "questions", "mapping", "partial")
        },
        **{name: summary[name] for name in ("votes", "images", "workers", "skipped", "first_skipped")},
        # As pairs, because PostgreSQL would reorder an object's keys.
        **{name: list(summary[name].items())[: limits.choices] for name in ("labels", "answers")},
        "notes": relevant([*(note for found in settled for note in found.notes), *ruled, *summary["notes"]]),
        "columns": summary["columns"][:500],
        "first_votes": summary["first_votes"][:_ROWS],
        "file_count": len(summary["files"]),
        "synset": settled[0].name,
        "warnings": [warning for found in settled for warning in found.warnings][:LISTED],
        "joins": [[synset.name, synset.current.vote_count] for synset in joined.values()][:LISTED],
        "synsets": [synset["name"] for synset in summary["synsets"][:LISTED]],
        "synset_count": len(summary["synsets"]),
        "truths": sum(synset["truth"] for synset in summary["synsets"]),
        "twin": twin.name if twin else "",
    }


def _apply_rules(contents: readers.Contents, name: str, synset: Synset) -> str:
    """Count a file's votes as the synset will: with its choices' names, merges and ignored ones, and its exclusions."""
    if name not in contents.synsets:
        return ""
    votes, choices = contents.synsets[name].votes, synset.choices.select_related("merged_into")
    targets = {
        fold(text): c.merged_into or c
        for part in ("name", "answer")
        for c in choices
        for text in [getattr(c, part)]
    }
    ignored = {fold(text) for c in choices if c.ignored for text in (c.name, c.answer)}
    ignored |= {text for text, target in targets.items() if target.ignored}

    def counted_as(label: str) -> str | None:
        return None if fold(label) in ignored else getattr(targets.get(fold(label)), "name", label)

    names = list(map(counted_as, votes.choices))
    kept = list(dict.fromkeys(filter(None, names)))
    choice = np.array([kept.index(own) if own else -1 for own in names])[votes.choice]
    excluded = set(synset.exclusions.values_list("worker__key", flat=True))
    is_out = np.array([worker in excluded for worker in votes.workers])[votes.worker]
    rows = (choice >= 0) & ~is_out
    contents.skipped += Counter(
        {"ignored choice": int(np.sum(choice < 0)), "excluded worker": int(np.sum(is_out & (choice >= 0)))}
    )
    if rows.any():
        parts = votes.image[rows], votes.worker[rows], choice[rows]
        contents.synsets[name].votes = build(votes.images, votes.workers, kept, *parts)
    else:
        del contents.synsets[name]
    for vote in (vote for vote in contents.first_votes if vote["synset"] == name):
        vote["label"] = counted_as(vote["label"]) or f"{vote['label']} (ignored)"
    changes = [
        f"{quoted(old)} counts as {quoted(new)}" if new else f"{quoted(old)} is ignored"
        for old, new in zip(votes.choices, names, strict=True)
        if fold(old) != fold(new or "")
    ]
    return f"By the choices of {quoted(synset.name)}, {', '.join(changes[:10])}." if changes else ""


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
