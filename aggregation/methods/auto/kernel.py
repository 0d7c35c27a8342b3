"""Kernel ridge regression on unit vectors. It is exact up to `CENTRES` of them, and Nyström's method beyond."""

import numpy as np

from aggregation.methods.auto.ridge import blocks
from aggregation.votes import Floats

#: The kernel is exp(WIDTH · (cosine − 1)).
WIDTH, PENALTY = 2.0, 0.2
CENTRES = 1000


class Kernel:
    def __init__(self, points: Floats, weights: Floats) -> None:
        """`weights` say how much each point teaches."""
        self.centres, self.weights = points[:CENTRES], weights
        self.alike = self._likeness(points.astype(float))
        penalty = PENALTY * self.alike[:CENTRES] + 1e-6 * np.eye(len(self.centres))
        weighted = self.alike.T * weights
        self.solved = np.linalg.solve(weighted @ self.alike + penalty, weighted)

    def predict(self, targets: Floats, points: Floats) -> Floats:
        weights = (self.solved @ targets).astype(np.float32)
        return np.concatenate([self._likeness(points[block]) @ weights for block in blocks(points)])

    def errors(self, targets: Floats) -> Floats:
        return targets - self.alike @ (self.solved @ targets)

    def held_out_errors(self, targets: Floats) -> Floats:
        """Each target, less what the other points predict of it."""
        return self.errors(targets) / (1 - np.einsum("ic,ci->i", self.alike, self.solved))[:, None]

    def influence(self, points: Floats) -> Floats:
        """How much each target moves the prediction at the point that stands in its place in `points`."""
        return np.einsum("ic,ci->i", self._likeness(points), self.solved)

    def _likeness(self, points: Floats) -> Floats:
        found = points @ (WIDTH * self.centres.T)
        found -= WIDTH
        return np.exp(found, out=found)
