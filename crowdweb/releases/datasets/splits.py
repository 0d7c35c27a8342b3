"""Seeded, stratified splits that keep groups of duplicates whole, and pictures where they were put before."""

from collections.abc import Sequence

import numpy as np

from aggregation import likeness
from aggregation.votes import Bools, Floats, Ints

NONE = -1


def linked(size: int, pictures: Ints, numbers: Ints) -> Ints:
    """A group for each of `size` pictures, from pairs of a picture and a number that it shares with others."""
    _, first, place = np.unique(numbers, return_index=True, return_inverse=True)
    return likeness.groups(size, pictures, pictures[first[place]])


def join(one: Ints, other: Ints) -> Ints:
    """Number the groups that result when pictures with an equal number in either of these belong together."""
    return linked(len(one), np.tile(np.arange(len(one)), 2), np.concatenate([2 * one, 2 * other + 1]))


def lots(digests: Ints, seed: int) -> Ints:
    """A random number for each picture that depends on it and the seed alone (SplitMix64's finaliser)."""
    x = digests.astype(np.uint64) ^ np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return (x >> np.uint64(1)).astype(np.int64)


def by_tags(tags: Bools, lots: Ints) -> tuple[Ints, Ints]:
    """Strata and lots that balance every tag. `tags` is pictures × tags.

    A picture's stratum is its rarest tag. Within that, pictures with the same further tags get their turns in a row,
    so that dealing them out spreads those tags too.
    """
    rarest_first = tags[:, np.argsort(tags.sum(axis=0), kind="stable")]
    stratum = np.where(rarest_first.any(axis=1), rarest_first.argmax(axis=1), tags.shape[1])
    return stratum, np.argsort(np.lexsort((lots, *np.packbits(rarest_first, axis=1).T[::-1])))


def split(
    stratum: Ints,
    group: Ints,
    lot: Ints,
    before: Ints,
    train_only: Bools,
    shares: Sequence[float],
    train: int,
) -> Ints:
    """Each picture's split. It is `NONE` where it would have to leave its split `before`, or part from its group."""
    bound = np.where(train_only & (before == NONE), train, before)
    # Where a group's pictures were in several splits, or are bound to, the held-out ones decide.
    of_group = np.full(group.max() + 1, NONE)
    of_group[group[bound == train]] = train
    for number in range(len(shares)):
        if number != train:
            of_group[group[bound == number]] = number
    clash = ((bound != NONE) & (bound != of_group[group])) | (train_only & (of_group[group] != train))

    counted = ~clash & ~train_only
    room = _quotas(np.bincount(stratum[counted], minlength=stratum.max() + 1), np.array(shares), train)
    settled = counted & (of_group[group] != NONE)
    np.subtract.at(room, (stratum[settled], of_group[group[settled]]), 1)

    free = np.flatnonzero(of_group[group] == NONE)
    sizes = np.bincount(group[free], minlength=len(of_group))
    group_lot = np.full(len(of_group), np.iinfo(np.int64).max)
    np.minimum.at(group_lot, group[free], lot[free])
    # Sizes within a factor of two count as one, so that the seed decides among them.
    free = free[np.lexsort((group[free], group_lot[group[free]], -np.frexp(sizes[group[free]])[1]))]
    several, single = free[sizes[group[free]] > 1], free[sizes[group[free]] == 1]
    # Groups first, the largest while there is most room: each goes where it fits, and most is still wanted.
    wanted = np.maximum(room, 1)
    for members in _runs(several, group):
        strata, needed = np.unique(stratum[members], return_counts=True)
        overflow = np.maximum(needed[:, None] - np.maximum(room[strata], 0), 0).sum(axis=0)
        best = np.lexsort((-np.array(shares), -(room[strata] / wanted[strata]).sum(axis=0), overflow))[0]
        of_group[group[members[0]]] = best
        room[strata, best] -= needed
    # Single pictures are dealt out to the places that are left.
    for members in _runs(single[np.argsort(stratum[single], kind="stable")], stratum):
        places = np.maximum(room[stratum[members[0]]], 0)
        turns = np.concatenate([(np.arange(count) + 0.5) / max(count, 1) for count in places])
        dealt = np.repeat(np.arange(len(shares)), places)[np.argsort(turns, kind="stable")]
        of_group[group[members]] = dealt[: len(members)]
    found = np.where(clash, NONE, of_group[group])
    _fill_gaps(found, stratum, group, free[::-1], len(shares))
    return found


def _fill_gaps(found: Ints, stratum: Ints, group: Ints, free: Ints, splits: int) -> None:
    """Where a split lacks a stratum, move there the first group of the `free` pictures that leaves no gap behind."""
    sizes = np.zeros((stratum.max() + 1, splits), dtype=np.int64)
    np.add.at(sizes, (stratum[found != NONE], found[found != NONE]), 1)
    gaps = np.argwhere((sizes == 0) & (sizes.sum(axis=1, keepdims=True) >= splits))
    free = free[np.isin(group[free], group[np.isin(stratum, gaps[:, 0])])]
    members = {group[run[0]]: run for run in _runs(free, group)}
    for lacking, target in gaps:
        for number in group[free[stratum[free] == lacking]]:
            own = members[number]
            strata, moved = np.unique(stratum[own], return_counts=True)
            if sizes[lacking, target] == 0 and (sizes[strata, found[own[0]]] > moved).all():
                sizes[strata, found[own[0]]] -= moved
                sizes[strata, target] += moved
                found[own] = target


def _runs(pictures: Ints, numbers: Ints) -> list[Ints]:
    """The stretches of these pictures that have an equal number."""
    return np.split(pictures, np.flatnonzero(np.diff(numbers[pictures])) + 1) if len(pictures) else []


def _quotas(sizes: Ints, shares: Floats, train: int) -> Ints:
    """Strata × splits, by largest remainders. What one stratum's rounding takes from a split, later ones give back.

    A stratum that can give every split a picture does, and a smaller one is at least trained on.
    """
    exact = sizes[:, None] * shares / shares.sum()
    quotas, owed = np.floor(exact + 1e-9).astype(np.int64), np.zeros(len(shares))
    for row in np.flatnonzero(sizes):
        quota = quotas[row]
        remainder = exact[row] - quota
        rank = np.argsort(np.where(remainder > 1e-6, -owed - remainder, np.inf), kind="stable")
        quota[rank[: sizes[row] - quota.sum()]] += 1
        for column in range(len(shares)) if sizes[row] >= len(shares) else [train]:
            if not quota[column]:
                quota[quota.argmax()] -= 1
                quota[column] = 1
        owed += exact[row] - quota
    return quotas
