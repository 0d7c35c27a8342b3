"""A result as tables: columns for the commands, data frames, and HTML for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import import_module
from importlib.util import find_spec
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from aggregation.methods.result import Result

Columns: TypeAlias = dict[str, Any]
#: The most rows of each table in a notebook.
SHOWN = 10


def label_columns(result: "Result") -> Columns:
    """A row for each image that has a label. Keys and labels are text."""
    votes, rows = result.votes, result.labelled
    choices = np.array([*votes.choices, ""], dtype=object)
    images = list(compress(votes.images, rows.tolist()))
    columns = {
        "synset": [votes.origin.synset] * len(images),
        "image": images,
        "label": choices[result.label[rows]].tolist(),
        "probability": result.probability[rows],
        "majority": choices[np.where(votes.voted, votes.majority, -1)[rows]].tolist(),
        "votes": votes.sizes[rows],
        "tie": result.tie[rows],
    }
    if result.votes_label is not None or not votes.voted.all():
        columns["unvoted"] = ~votes.voted[rows]
    if result.first_guess.any():
        columns["first_guess"] = result.first_guess[rows]
    return columns


def labels_frame(result: "Result") -> Any:
    columns, origin = label_columns(result), result.votes.origin
    for name, role in (("image", "image"), ("label", "label"), ("majority", "label")):
        columns[name] = origin.typed(role, columns[name])
    return _frame(columns, origin.library)


def workers_frame(result: "Result") -> Any:
    votes = result.votes
    cast = np.bincount(votes.worker, minlength=len(votes.workers))
    agreed = np.bincount(votes.worker, result.label[votes.image] == votes.choice, len(votes.workers))
    columns = {
        "worker": votes.origin.typed("worker", votes.workers),
        "votes": cast,
        "agreement": agreed / cast,
    }
    return _frame(columns | result.workers.columns, votes.origin.library)


def _frame(columns: Columns, library: str) -> Any:
    if library == "polars" or not find_spec("pandas"):
        return import_module("polars").DataFrame(columns)
    pandas = import_module("pandas")
    # Plain integers with gaps would become floats.
    gapped = {name for name, column in columns.items() if isinstance(column, list) and None in column}
    return pandas.DataFrame({name: pandas.array(c) if name in gapped else c for name, c in columns.items()})


def html(result: "Result") -> str:
    votes, labelled = result.votes, np.flatnonzero(result.labelled)
    label, probability = result.label[labelled], result.probability
    sizes = np.bincount(label, minlength=len(votes.choices))
    sureness = np.bincount(label, probability[labelled], len(sizes)) / np.maximum(sizes, 1)
    commonest = np.argsort(-sizes, kind="stable")[:SHOWN]
    doubtful = labelled[np.argsort(probability[labelled], kind="stable")[: SHOWN // 2]]
    sentences = dict.fromkeys([*result.notes, *result.findings.get("sentences", [])])
    return "".join(
        [
            f"<div><p><strong>{len(labelled):,} labels</strong> by <code>{escape(result.method)}</code>, from "
            f"{len(votes):,} votes by {len(votes.workers):,} workers.</p>",
            _table(
                "Labels" if len(sizes) <= SHOWN else f"The commonest {SHOWN} of {len(sizes):,} labels",
                ("Label", "Images", "Mean probability"),
                (
                    (votes.choices[c], f"{sizes[c]:,}", f"{sureness[c]:.2f}" if sizes[c] else "")
                    for c in commonest
                ),
            ),
            _table(
                "Most in doubt",
                ("Image", "Label", "Probability", "Votes"),
                (
                    (
                        votes.images[i],
                        votes.choices[result.label[i]],
                        f"{probability[i]:.2f}",
                        f"{votes.sizes[i]:,}",
                    )
                    for i in doubtful
                ),
            ),
            f"<ul>{_each('li', sentences)}</ul></div>",
        ]
    )


def _table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    head = f"<caption>{caption}</caption><thead><tr>{_each('th', header)}</tr></thead>"
    return f"<table>{head}<tbody>{body}</tbody></table>"


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
