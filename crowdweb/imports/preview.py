"""What a draft would import, and what it must ask first. Worked out when a file's mapping changes, and kept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from django.db import transaction

from aggregation import InputError, readers
from aggregation.choices import fold
from aggregation.readers.collect import collect
from aggregation.readers.contract import ask, quoted, without_advice
from aggregation.tags import ticked_in
from aggregation.votes import build
from crowdweb.imports import opening, originals, questions, saved_mappings
from crowdweb.imports.models import Import, Kind, State, Upload
from crowdweb.imports.opening import Opened, of_kind
from crowdweb.imports.pictures import preview_pictures
from crowdweb.imports.questions import about
from crowdweb.imports.report import LISTED, relevant
from crowdweb.imports.tables import definitions, labels, metadata
from crowdweb.imports.votes.destinations import Destination, Destinations
from crowdweb.synsets.models import Synset
from crowdweb.votes.staging import gathered

#: A preview reads no further, so it is as quick for a huge file as for a small one.
SAMPLE_VOTES = 30_000
_ROWS = 8
#: The first so many files of a ZIP are compared with what is stored.
_SETTLED = 20


def refresh(source: Import, first: bool = False, on_page: bool = False) -> None:
    """The first look at a file also finds the mapping that its header had last time."""
    uploads = list(source.uploads.all())
    try:
        with opening.opened(source) as found:
            uploads = [file.upload for file in found]
            try:
                source.report = _first_look(source, found, on_page) if first else _look(source, found)
            except readers.NeedsChoice as question:
                file = next(file for file in found if file.upload == questions.upload_of(question))
                if file.upload.kind == Kind.VOTES and "page" not in vars(question):
                    vars(question)["readings"] = _candidates(file.upload, file.path, question)
                raise
    except InputError as error:
        source.report = _stopped_by(error, uploads)
    _keep(source, uploads, State.DRAFT)


def reopen(source: Import, question: readers.NeedsChoice) -> None:
    """Back to the preview, with a question that only reading it all has shown."""
    uploads = list(source.uploads.all())
    source.report = _stopped_by(question, uploads)
    _keep(source, uploads, State.PENDING)


def is_clear(source: Import) -> bool:
    return not {"question", "refusal"} & source.report.keys()


def _stopped_by(error: InputError, uploads: list[Upload]) -> dict[str, Any]:
    """The file's columns and questions stay, so that a wrong pick among them can be taken back."""
    upload = next((one for one in uploads if one == questions.upload_of(error)), uploads[0])
    found = questions.describe(error)
    for name in ("columns", "questions"):
        upload.found[name] = found[name] = found.get(name) or upload.found.get(name, [])
    return found | {"upload": upload.pk}


@transaction.atomic
def _keep(source: Import, uploads: list[Upload], state: str) -> None:
    """Unless the import has left that state meanwhile."""
    if Import.objects.filter(pk=source.pk, state=state).update(
        state=State.DRAFT, kind=source.kind, report=source.report
    ):
        Upload.objects.bulk_update(uploads, ["kind", "mapping", "signature", "found"])


def _candidates(upload: Upload, path: Path, question: readers.NeedsChoice) -> list[dict[str, Any]]:
    """What the first few answers to a question would read, to show side by side."""
    mapping, limits = readers.Mapping.from_dict(upload.mapping), readers.Limits.from_environment()
    shown = []
    for answer, read in readers.candidate_readings(path, mapping, question, upload.name, limits):
        if isinstance(read, InputError):
            stop = without_advice(str(read)).removeprefix(f"{upload.name}: ")
            shown.append(
                {"answer": answer, "asks" if isinstance(read, readers.NeedsChoice) else "refusal": stop}
            )
        else:
            counts = {name: read[name] for name in ("votes", "images", "workers", "partial")}
            examples = {"choices": list(read["labels"])[:12], "first_votes": read["first_votes"][:3]}
            shown.append({"answer": answer, "choice_count": len(read["labels"])} | counts | examples)
    return shown


def _first_look(source: Import, found: Sequence[Opened], on_page: bool) -> dict[str, Any]:
    given, notes = {file.upload: file.upload.mapping for file in found}, []
    for file in of_kind(found, Kind.VOTES):
        with about(file.upload):
            file.upload.signature = file.upload.signature if file.dataset else saved_mappings.signature(file)
            file.upload.mapping, note = saved_mappings.remembered(file, on_page)
        notes += [note] * bool(note)
    if notes:
        try:
            return _look(source, found) | {"remembered": " ".join(dict.fromkeys(notes))}
        except InputError as error:
            # The API's preview shows what its import would do, which is to fail.
            if not on_page or "page" in vars(error):
                raise
        for upload, mapping in given.items():
            upload.mapping = mapping
    return _look(source, found)


def _look(source: Import, found: Sequence[Opened]) -> dict[str, Any]:
    destinations = Destinations(source.project, found)
    whole: dict[str, Any] = {}
    if voting := of_kind(found, Kind.VOTES):
        stated = {file.upload: dict(file.upload.mapping) for file in voting}
        try:
            whole |= _votes(voting, destinations)
        finally:
            for (
                upload,
                mapping,
            ) in stated.items():  # Inherited renames depend on the synset, which may change.
                upload.mapping = mapping
    for file in found:
        if file.dataset:
            whole["dataset"] = originals.describe(file.dataset)
            # The columns that were read are those of the votes that were made of it.
            file.upload.found |= {"columns": [], "mapping": {}, "encoding": ""}
    whole["pictures"] = sum(len(file.contents.pictures) for file in found)
    preview_pictures.place(source, found, destinations.homes, whole.get("first_votes", []))
    for file in of_kind(found, Kind.LABELS, Kind.TRUTH):
        with about(file.upload):
            file.upload.found |= (own := _labels(file, whole.get("synsets", []) if voting else None))
        whole = own | whole | {"true_labels": own["true_labels"] + whole.get("true_labels", 0)}
    for file in of_kind(found, Kind.METADATA):
        whole = metadata.look(file) | whole
    whole["features"] = len(of_kind(found, Kind.FEATURES))
    rows = []
    for file in of_kind(found, Kind.DEFINITIONS):
        with about(file.upload):
            rows += definitions.read(file.upload.name, file.path)
    if rows:
        matches = definitions.match(rows, source.project.synsets.visible())
        shown = [row for _, row in matches] or rows
        whole |= {"definitions": {"read": len(rows), "synsets": len(matches)}, "rows": shown[:_ROWS]}
    return whole


def _settle(voting: Sequence[Opened], destinations: Destinations) -> dict[tuple[Upload, int], Destination]:
    """Look at the start of every file, and note in each upload what its form needs."""
    settled = {}
    for file in voting:
        file.upload.signature = file.upload.signature or saved_mappings.signature(file)
        file.upload.found = {name: file.upload.found.get(name, []) for name in ("columns", "questions")}
    for upload, number, reading in opening.readings(voting):
        if not number:
            upload.found = {
                "layout": reading.layout,
                "encoding": reading.encoding,
                "columns": reading.columns[:500],
                "questions": reading.questions,
                "mapping": reading.mapping.to_dict(),
            }
        with about(upload):
            batch = next(gathered(reading.batches()), None) if number < _SETTLED else None
        if batch:
            settled[upload, number] = goal = destinations.settle(upload, number, reading, batch)[0]
            answers = Counter(dict(upload.found.get("answers", []))) + Counter(
                chain.from_iterable(map(ticked_in, batch.answer)) if batch.has_tags else batch.answer
            )
            upload.found["answers"] = answers.most_common(readers.Limits.from_environment().choices)
            upload.found.setdefault("synset", goal.name)
    return settled


def _votes(voting: Sequence[Opened], destinations: Destinations) -> dict[str, Any]:
    limits, notes = readers.Limits.from_environment(), destinations.inherit_renames(voting)
    settled = _settle(voting, destinations)

    def readings(on_skip: readers.OnSkip) -> Iterator[readers.Reading]:
        for upload, number, reading in opening.readings(voting, on_skip):
            latest[0] = upload
            reading.default_synset = getattr(settled.get((upload, number)), "name", reading.default_synset)
            yield reading

    latest = [voting[0].upload]
    try:
        contents = collect(readings, limits, SAMPLE_VOTES)
    except InputError:
        with about(latest[0]):
            raise
    joined = {name: synset for goal in settled.values() for name, synset in goal.joined.items()}
    notes += [note for goal in settled.values() for note in goal.notes]
    notes += [note for name, synset in joined.items() if (note := _apply_rules(contents, name, synset))]
    summary = readers.summarise(contents)
    # As pairs, because PostgreSQL would reorder an object's keys.
    pairs = {name: list(summary[name].items())[: limits.choices] for name in ("labels", "answers")}
    if len(voting) == 1:
        voting[0].upload.found["answers"] = pairs["answers"]
    twin = next(filter(None, (saved_mappings.same_file(file.upload).first() for file in voting)), None)
    return {
        **{
            name: summary[name]
            for name in ("format", "layout", "encoding", "questions", "mapping", "partial")
        },
        **{name: summary[name] for name in ("votes", "images", "workers", "skipped", "first_skipped")},
        **pairs,
        "notes": relevant([*notes, *summary["notes"]]),
        "columns": summary["columns"][:500],
        "first_votes": summary["first_votes"][:_ROWS],
        "file_count": max(len(summary["files"]), len(voting)),
        "synset": next(iter(settled.values())).name,
        "joins": [[synset.name, synset.current.vote_count] for synset in joined.values()][:LISTED],
        "synsets": [synset["name"] for synset in summary["synsets"][:LISTED]],
        "synset_count": len(summary["synsets"]),
        "truths": sum(synset["truth"] for synset in summary["synsets"]),
        "twin": twin.name if twin else "",
    }


def _apply_rules(contents: readers.Contents, name: str, synset: Synset) -> str:
    """Count a file's votes as the synset will: with its choices' names, merges and ignored ones, and its exclusions."""
    if name not in contents.synsets or synset.has_tags or contents.has_tags:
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


def _labels(file: Opened, beside: list[str] | None) -> dict[str, Any]:
    """`beside` names the synsets whose votes come with it. Their images are not there to be found yet."""
    upload, rows = file.upload, labels.read(file.upload, file.path)
    found = {"true_labels": len(rows), "rows": [(row.synset, row.image, row.label) for row in rows[:_ROWS]]}
    if beside is not None:
        if len(beside) > 1 and not (upload.mapping.get("synset") or any(row.synset for row in rows)):
            raise ask(upload.name, "It does not say which synset it is for.", "synset", beside)
        return found
    skipped: Counter[str] = Counter()
    answers = labels.resolve(upload, rows, lambda skip: skipped.update([skip.reason]))
    return found | {
        "true_labels": sum(map(len, answers.values())),
        "synsets": [synset.name for synset in answers][:LISTED],
        "synset_count": len(answers),
        "skipped": dict(skipped),
    }
