"""Which of a source's rows say nothing that earlier sources have not said."""

import numpy as np

from aggregation.votes import Bools, Ints, Status, current_versions
from crowdweb.synsets.models.arrays import Table


def already_known(rows: Table, identity: Ints, source: int, same_file: bool) -> tuple[Bools, Ints]:
    """The rows of `source` that can go, and the ids of the earlier rows that they repeat.

    A row that repeats an outdated version stays if it changes the vote back, unless this very file was
    imported before: the same file twice changes nothing.
    """
    new = rows["source"] == source
    if new.all():
        return ~new, np.empty(0, dtype=np.int64)
    content = np.searchsorted(np.unique(rows["choice"]), rows["choice"]).astype(np.int32)
    content = content * len(Status) + rows["status"]
    _, version = np.unique(identity * (content.max() + 1) + content, return_inverse=True)
    twin_of_version = np.zeros(version.max() + 1, dtype=np.int64)
    np.maximum.at(twin_of_version, version[~new], rows["id"][~new])
    twin = twin_of_version[version]
    drop = new & (twin > 0)
    if not same_file:
        before, after = (_outcome(identity, content, rows["status"], among) for among in (~new, new | ~new))
        has_news = before != after
        has_news[identity[new & ~drop]] = True
        drop &= ~has_news[identity]
    return drop, np.unique(twin[drop])


def _outcome(identity: Ints, content: Ints, status: Ints, among: Bools) -> Ints:
    """By identity, what the vote says when only some rows are known; -1 if it has none of them."""
    winners = np.flatnonzero(among)[current_versions(identity[among], status[among])]
    outcome = np.full(identity.max() + 1, -1)
    outcome[identity[winners]] = content[winners]
    return outcome


def news(identity: Ints, ours: Bools) -> dict[str, int]:
    """How many votes our rows bring that are `new`, and how many earlier ones they have `updated`."""
    here, before = (np.bincount(identity[rows], minlength=identity.max() + 1) > 0 for rows in (ours, ~ours))
    return {"new": int((here & ~before).sum()), "updated": int((here & before).sum())}
