"""A simulation as the rows of a CSV file, header first."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from aggregation.simulation.crowd import Simulation

Rows = Iterator[Sequence[object]]

MTURK_COLUMNS = """
    HITId HITTypeId Title Description Keywords Reward CreationTime MaxAssignments RequesterAnnotation
    AssignmentDurationInSeconds AutoApprovalDelayInSeconds Expiration NumberOfSimilarHITs LifetimeInSeconds
    AssignmentId WorkerId AssignmentStatus AcceptTime SubmitTime AutoApprovalTime ApprovalTime RejectionTime
    RequesterFeedback WorkTimeInSeconds LifetimeApprovalRate Last30DaysApprovalRate Last7DaysApprovalRate
    Input.image_url Answer.category.label Approve Reject
""".split()  # noqa: SIM905


def table_rows(crowd: Simulation, synset: str) -> Rows:
    """The plain vote table, in time order."""
    yield "synset", "image", "worker", "label", "time"
    for image, worker, label, time, _ in _in_time_order(crowd):
        names = crowd.votes.images[image], crowd.votes.workers[worker], crowd.votes.choices[label]
        yield synset, *names, f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H:%M:%SZ}"


def mturk_rows(crowd: Simulation, synset: str) -> Rows:
    """Mechanical Turk batch results with one image per HIT. The synset's name is the job's title."""
    votes = crowd.votes
    assignments = votes.counts.sum(axis=1).tolist()
    yield MTURK_COLUMNS
    for number, (image, worker, label, time, seconds) in enumerate(_in_time_order(crowd), start=1):
        cells = {
            "HITId": f"HIT{image + 1}",
            "HITTypeId": "SIMULATED",
            "Title": synset,
            "Description": "Simulated votes. No person cast them.",
            "MaxAssignments": assignments[image],
            # With the time in it, an id is not taken for the same assignment in another seed's file.
            "AssignmentId": f"A{time:.0f}N{number}",
            "WorkerId": votes.workers[worker],
            "AssignmentStatus": "Submitted",
            "AcceptTime": _mturk_time(time - seconds),
            "SubmitTime": _mturk_time(time),
            "WorkTimeInSeconds": int(seconds),
            "Input.image_url": votes.images[image],
            "Answer.category.label": votes.choices[label],
        }
        yield [cells.get(column, "") for column in MTURK_COLUMNS]


def truth_rows(crowd: Simulation) -> Rows:
    """Each image's true label and kind."""
    yield "image", "label", "kind"
    for image, label, kind in zip(crowd.votes.images, crowd.truth, crowd.kind, strict=True):
        yield image, crowd.votes.choices[label], kind


def _in_time_order(crowd: Simulation) -> Iterator[tuple[int, int, int, float, float]]:
    votes = crowd.votes
    assert votes.position is not None and votes.time is not None and votes.seconds is not None
    order = np.argsort(votes.position)
    columns = votes.image, votes.worker, votes.choice, votes.time, votes.seconds
    for rows in np.array_split(order, len(order) // 100_000 + 1):
        yield from zip(*(column[rows].tolist() for column in columns), strict=True)


def _mturk_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%a %b %d %H:%M:%S GMT %Y}"
