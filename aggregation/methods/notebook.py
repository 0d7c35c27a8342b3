"""A result as HTML, for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from aggregation.numerics import descending

if TYPE_CHECKING:
    from aggregation.methods.result import Result

#: The most rows of each table.
SHOWN = 10


def html(result: "Result") -> str:
    votes, labelled = result.votes, np.flatnonzero(result.labelled)
    label, probability = result.label[labelled], result.probability
    sizes = np.bincount(label, minlength=len(votes.choices))
    sureness = np.bincount(label, probability[labelled], len(sizes)) / np.maximum(sizes, 1)
    commonest = descending(sizes)[:SHOWN]
    doubtful = labelled[np.argsort(probability[labelled], kind="stable")[: SHOWN // 2]]
    sentences = dict.fromkeys([*result.notes, *result.findings.get("sentences", [])])
    labels = [
        (votes.choices[c], f"{sizes[c]:,}", f"{sureness[c]:.2f}" if sizes[c] else "") for c in commonest
    ]
    images = [
        (votes.images[i], votes.choices[result.label[i]], f"{probability[i]:.2f}", f"{votes.sizes[i]:,}")
        for i in doubtful
    ]
    caption = "Labels" if len(sizes) <= SHOWN else f"The commonest {SHOWN} of {len(sizes):,} labels"
    return (
        f"<div><p><strong>{len(labelled):,} labels</strong> by <code>{escape(result.method)}</code>, from "
        f"{len(votes):,} votes by {len(votes.workers):,} workers.</p>"
        + _table(caption, ("Label", "Images", "Mean probability"), labels)
        + _table("Most in doubt", ("Image", "Label", "Probability", "Votes"), images)
        + f"<ul>{_each('li', sentences)}</ul></div>"
    )


def _table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    head = f"<caption>{caption}</caption><thead><tr>{_each('th', header)}</tr></thead>"
    return f"<table>{head}<tbody>{body}</tbody></table>"


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
