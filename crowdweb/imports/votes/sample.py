"""The votes' part of a preview: where the files go, and what their first votes would count as."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from aggregation import readers
from aggregation.choices import fold
from aggregation.readers import quoted
from aggregation.tags import ticked_in
from aggregation.votes import build
from crowdweb.imports import saved_mappings
from crowdweb.imports.files import Files
from crowdweb.imports.models import Kind, Upload
from crowdweb.imports.report import LISTED, ROWS, relevant
from crowdweb.imports.votes.destinations import Destination, Destinations
from crowdweb.synsets.models import Synset
from crowdweb.votes.staging import gathered

#: The first so many files of a ZIP are compared with what is stored.
_SETTLED = 20
#: What a preview takes over from the readers' summary as it is.
_SUMMARY = ("format", "layout", "encoding", "questions", "mapping", "partial")
_SUMMARY_COUNTS = ("votes", "images", "workers", "skipped", "first_skipped")


def look(files: Files, destinations: Destinations, most_votes: int) -> dict[str, Any]:
    def readings(on_skip: readers.OnSkip) -> Iterator[readers.Reading]:
        for upload, number, reading in files.readings(on_skip):
            if goal := settled.get((upload, number)):
                reading.default_synset = goal.name
            yield reading

    limits = readers.Limits.from_environment()
    stated = {file.upload: file.upload.mapping for file in files.holding(Kind.VOTES)}
    try:
        notes = destinations.inherit_renames()
        settled = _settle(files, destinations, limits.choices)
        contents = readers.collect(readings, limits, most_votes)
        twin = next(filter(None, (saved_mappings.same_file(upload).first() for upload in stated)), None)
    finally:
        # Inherited renames are not kept, since they depend on the synset, which may change.
        for upload, mapping in stated.items():
            upload.mapping = mapping
    joined = {name: synset for goal in settled.values() for name, synset in goal.joined.items()}
    notes += [note for goal in settled.values() for note in goal.notes]
    notes += [note for name, synset in joined.items() if (note := _apply_rules(contents, name, synset))]
    summary = readers.summarise(contents)
    # As pairs, because PostgreSQL would reorder an object's keys.
    pairs = {name: list(summary[name].items())[: limits.choices] for name in ("labels", "answers")}
    if len(stated) == 1:
        files.current.found["answers"] = pairs["answers"]
    return {
        **{name: summary[name] for name in (*_SUMMARY, *_SUMMARY_COUNTS)},
        **pairs,
        "notes": relevant([*notes, *summary["notes"]]),
        "columns": summary["columns"][:500],
        "first_votes": summary["first_votes"][:ROWS],
        "file_count": max(len(summary["files"]), len(stated)),
        "synset": next(iter(settled.values())).name,
        "joins": [[synset.name, synset.current.vote_count] for synset in joined.values()][:LISTED],
        "synsets": [synset["name"] for synset in summary["synsets"][:LISTED]],
        "synset_count": len(summary["synsets"]),
        "truths": sum(synset["truth"] for synset in summary["synsets"]),
        "twin": twin.name if twin else "",
    }


def _settle(files: Files, destinations: Destinations, limit: int) -> dict[tuple[Upload, int], Destination]:
    """Look at the start of every file, and note in each upload what its form needs."""
    settled = {}
    for file in files.holding(Kind.VOTES):
        file.upload.found = {name: file.upload.found.get(name, []) for name in ("columns", "questions")}
    for upload, number, reading in files.readings():
        if not number:
            upload.found = {name: getattr(reading, name) for name in ("layout", "encoding", "questions")}
            upload.found |= {"columns": reading.columns[:500], "mapping": reading.mapping.to_dict()}
        if number < _SETTLED and (batch := next(gathered(reading.batches()), None)):
            settled[upload, number] = goal = destinations.settle(upload, number, reading, batch)[0]
            said = chain.from_iterable(map(ticked_in, batch.answer)) if batch.has_tags else batch.answer
            answers = Counter(dict(upload.found.get("answers", []))) + Counter(said)
            upload.found["answers"] = answers.most_common(limit)
            upload.found.setdefault("synset", goal.name)
    return settled


def _apply_rules(contents: readers.Contents, name: str, synset: Synset) -> str:
    """Count a file's votes as the synset will: with its choices' names, merges and ignored ones, and its exclusions."""
    if name not in contents.synsets or synset.has_tags or contents.has_tags:
        return ""
    votes, choices = contents.synsets[name].votes, synset.choices.select_related("merged_into").order_by("pk")
    known = {fold(choice.name): choice for choice in choices} | {choice.answer: choice for choice in choices}

    def counted_as(label: str) -> str | None:
        if not (choice := known.get(fold(label))):
            return label
        target = choice.merged_into or choice
        return None if choice.ignored or target.ignored else target.name

    names = list(map(counted_as, votes.choices))
    kept = list(dict.fromkeys(filter(None, names)))
    choice = np.array([kept.index(own) if own else -1 for own in names])[votes.choice]
    excluded = set(synset.exclusions.values_list("worker__key", flat=True))
    is_out = np.array([worker in excluded for worker in votes.workers])[votes.worker] & (choice >= 0)
    left_out = {"ignored choice": int(np.sum(choice < 0)), "excluded worker": int(is_out.sum())}
    contents.skipped += Counter(left_out)
    if (rows := (choice >= 0) & ~is_out).any():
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
