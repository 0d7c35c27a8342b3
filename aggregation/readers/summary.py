"""What an import would read, as JSON data: for `crowdweb inspect` and the preview page."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from aggregation.choices import fold, ordered
from aggregation.errors import InputError
from aggregation.readers.collect import Contents, Synset, read_synsets
from aggregation.readers.containers import FilePath
from aggregation.readers.contract import Limits, NeedsChoice
from aggregation.readers.mapping import AUTOMATIC, Mapping

_OF_FIRST_FILE = ("layout", "encoding", "questions", "mapping", "columns", "signature")


def inspect(
    paths: FilePath | Iterable[FilePath],
    mapping: Mapping = AUTOMATIC,
    *,
    name: str | None = None,
    limits: Limits | None = None,
    max_votes: int | None = None,
) -> dict[str, Any]:
    """With `max_votes`, reading stops soon after so many, and "partial" says whether it did."""
    return summarise(read_synsets(paths, mapping, name=name, limits=limits, max_votes=max_votes))


def summarise(contents: Contents) -> dict[str, Any]:
    """Images are counted per synset, and workers once. The keys of a single file's reading are the first's."""
    synsets = [_counts(name, synset) for name, synset in contents.synsets.items()]
    labels: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for synset in synsets:
        for choice, votes in synset["labels"].items():
            labels[spelling.setdefault(fold(choice), choice)] += votes
    files = [
        {
            "name": reading.name,
            "format": reading.format,
            "layout": reading.layout,
            "columns": reading.columns,
            "signature": reading.signature,
            "questions": reading.questions,
            "mapping": reading.mapping.to_dict(),
            "default_synset": reading.default_synset,
            "encoding": reading.encoding,
        }
        for reading in contents.readings
    ]
    return {
        "format": ", ".join(contents.formats),
        "votes": sum(synset["votes"] for synset in synsets),
        "images": sum(synset["images"] for synset in synsets),
        "workers": len({worker for synset in contents.synsets.values() for worker in synset.votes.workers}),
        "labels": {choice: labels[choice] for choice in ordered(labels)},
        "skipped": dict(sorted(contents.skipped.items())),
        "partial": contents.partial,
        **{key: files[0][key] for key in _OF_FIRST_FILE},
        "truth_column": contents.readings[0].mapping.truth or None,
        "synsets": synsets,
        "answers": {answer: contents.answers[answer] for answer in ordered(contents.answers)},
        "first_votes": contents.first_votes,
        "first_skipped": [asdict(skip) for skip in contents.first_skips],
        "files": files,
        "notes": contents.notes,
    }


def candidate_readings(
    paths: FilePath | list[FilePath],
    mapping: Mapping,
    question: NeedsChoice,
    name: str | None,
    limits: Limits,
) -> Iterator[tuple[Any, dict[str, Any] | InputError]]:
    """The first few answers to a question, each with the summary of its first votes or with what stops it."""
    for candidate in question.candidates[:4]:
        try:
            answered = Mapping.from_dict(mapping.to_dict() | {question.field: candidate})
            yield candidate, inspect(paths, answered, name=name, limits=limits, max_votes=2000)
        except InputError as error:
            yield candidate, error


def _counts(name: str, synset: Synset) -> dict[str, Any]:
    """Of tags, an answer is one vote, and each tag's count is its ticks."""
    votes, answers = synset.votes, synset.answers
    per_choice = answers.tick_counts if answers else np.bincount(votes.choice, minlength=len(votes.choices))
    return {
        "name": name,
        "votes": len(votes),
        "images": len(votes.images),
        "workers": len(votes.workers),
        "labels": dict(zip(answers.tags if answers else votes.choices, per_choice.tolist(), strict=True)),
        "truth": len(synset.truth),
    }
