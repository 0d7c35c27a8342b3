"""The kinds of image as a person would want them: few, distinct, and with the workers who see them otherwise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from aggregation.methods.auto.crowd import Crowd
from aggregation.methods.cells import Cells
from aggregation.numerics import descending
from aggregation.votes import Floats, Ints, Votes

#: Two kinds with one label are shown as one unless workers' answers to them differ by this much on average.
DISTINCT = 0.15
#: Nor is a kind with fewer images shown by itself.
FEWEST_IMAGES = 8
#: The crowd splits on a kind when a rival choice has this share of the votes for the two. A smaller
#: share is enough where workers cast them consistently.
SPLIT, CONSISTENT_SPLIT = 1 / 3, 0.15
#: Of the workers said to hold another definition, at most this share are expected to be there by chance.
FALSE_DISCOVERIES = 0.05
#: A worker who holds another definition is still right this often on the clearest kinds.
CAREFUL = 0.7


@dataclass(frozen=True)
class Group:
    label: int
    #: Most typical first.
    images: Ints
    #: Votes for each choice.
    votes: Ints

    @property
    def rival(self) -> int:
        """The commonest vote besides the label."""
        return int(np.where(np.arange(len(self.votes)) == self.label, -1, self.votes).argmax())

    @property
    def dissent(self) -> float:
        return float(self.votes[self.rival] / (self.votes[self.rival] + self.votes[self.label]))


def gather(votes: Votes, crowd: Crowd, label: Ints) -> list[Group]:
    """Every image in one group of its label, by the kinds of the restart that counted most."""
    names = np.empty(0)
    if crowd.kinds and crowd.has_kinds:
        best = int(crowd.weights[1:].argmax())
        names, kinds = crowd.names[best].argmax(axis=1), crowd.kinds.member[:, best]
        answers = crowd.kinds.answers()[:, best]
    groups = []
    for choice in np.flatnonzero(np.bincount(label)).tolist():
        images = np.flatnonzero(label == choice)
        if (named := np.flatnonzero(names == choice)).size:
            member = kinds[np.ix_(images, named)]
            member = member @ _merging(crowd.cells, answers[:, named], member)
        else:
            member = crowd.truth[images, choice, None]
        kind = member.argmax(axis=1)
        for index in np.flatnonzero(np.bincount(kind)):
            inside = images[kind == index]
            typical = descending(member[kind == index, index])
            groups.append(Group(choice, inside[typical], np.einsum("ik->k", votes.counts[inside])))
    return groups


def _merging(cells: Cells, answers: Floats, member: Floats) -> Floats:
    """Kinds × groups. From the largest down, a kind that is small or like a larger one joins the likest."""
    sizes = np.bincount(member.argmax(axis=1), minlength=member.shape[1])
    activity = (cells.by_worker @ cells.size)[cells.worker] / cells.cast.nnz
    heads: list[int] = []
    joins = np.empty(len(sizes), dtype=np.intp)
    for kind in descending(sizes).tolist():
        distances = activity @ np.abs(answers[:, heads] - answers[:, [kind]]) / 2
        if heads and (sizes[kind] < FEWEST_IMAGES or distances.min() < DISTINCT):
            joins[kind] = distances.argmin()
        else:
            joins[kind] = len(heads)
            heads.append(kind)
    return np.eye(len(heads))[joins]


def disputes(cells: Cells, groups: list[Group]) -> tuple[list[bool], Floats]:
    """Whether the crowd splits on each group, and how surely each worker holds another definition (or 0).

    Such a worker gives a kind its rival choice more often than a coin would, yet tells the clearest images
    of the two choices apart. So a worker who guesses, or who always says the same, holds no definition.
    """
    clearest = {group.label: group for group in sorted(groups, key=lambda group: -group.dissent)}
    tested = [g for g in groups if g is not clearest[g.label] and g.dissent >= CONSISTENT_SPLIT]
    chances = np.ones((len(tested), len(cells.votes.workers)))
    tried = np.zeros(chances.shape, dtype=bool)
    for chance, careful, group in zip(chances, tried, tested, strict=True):
        against, cast = _tally(cells, group, group.rival)
        careful[:] = cast > 0
        for choice in {group.label, group.rival} & clearest.keys():
            right, seen = _tally(cells, clearest[choice], choice)
            careful &= (seen > 0) & (right >= CAREFUL * seen)
        chance[careful] = bdtrc(against[careful] - 1, cast[careful], 0.5)
    found = tried & (chances <= FALSE_DISCOVERIES)
    if found.any():
        # Slow to import, and most runs never need it.
        from scipy.stats import false_discovery_control

        found[tried] = false_discovery_control(chances[tried]) <= FALSE_DISCOVERIES
    consistent = {id(group) for group, workers in zip(tested, found, strict=True) if workers.any()}
    split = [id(g) in consistent or (g.dissent >= SPLIT and len(g.images) >= FEWEST_IMAGES) for g in groups]
    return split, np.where(found, -np.log(chances + 1e-300), 0).max(axis=0, initial=0)


def _tally(cells: Cells, group: Group, choice: int) -> tuple[Ints, Ints]:
    """Each worker's votes on the group: for `choice`, and in all."""
    cast = np.bincount(cells.cast[group.images].indices, minlength=len(cells.worker))
    for_choice, in_all = cells.by_worker @ (cast * (cells.choice == choice)), cells.by_worker @ cast
    return for_choice.astype(np.int64), in_all.astype(np.int64)
