"""One worker under two names, in two exports of the same work.

Label Studio names an annotator by number in one export and by e-mail address in another. Zooniverse gives visitors
who did not sign in a new name in every export. Both number each piece of work, which shows who is who.
"""

import math

from aggregation.readers.contract import Batch

#: A vote's image, assignment and time in whole seconds.
Work = tuple[str, str, int]


def work_of(image: str, assignment: str, time: float | None) -> Work:
    return image, assignment, 0 if time is None or math.isnan(time) else int(time)


def rename_workers(batch: Batch, known: dict[Work, str], names: dict[str, str]) -> list[Work]:
    """Give the batch's workers the names under which their work is `known`. `names` gathers those of one file."""
    work = list(map(work_of, batch.image, batch.assignment, batch.time.tolist()))
    names |= {
        worker: known[own] for own, worker in zip(work, batch.worker, strict=True) if own[1] and own in known
    }
    batch.worker = [names.get(worker, worker) for worker in batch.worker]
    return work
