"""Ridge regression from features, in which no image vouches for itself.

Leave-one-out predictions have a closed form, so there are no folds, and one eigendecomposition serves every
penalty and every set of targets. Time and memory are linear in the images.
"""

import numpy as np

from aggregation.numerics import blocks
from aggregation.votes import Floats

#: Features wider than the first are projected at random to the second, which keeps their distances.
WIDEST, PROJECTED = 1280, 1024
#: The penalties to try, for rows of about length 1.
PENALTIES = np.array([0.1, 0.3, 1, 3, 10, 30, 100])
#: The penalty is picked on at most this many images.
SAMPLE = 4000
#: The kernel is exp(KERNEL_WIDTH · (cosine − 1)). It is exact up to `CENTRES` points, and Nyström's method beyond.
KERNEL_WIDTH, KERNEL_PENALTY, CENTRES = 2.0, 0.2, 1000


class Ridge:
    def __init__(self, features: Floats, weight: Floats) -> None:
        """`weight` says how much each row teaches. Rows of weight 0 are only predicted."""
        rows = _standardised(features)
        self.weight = weight.astype(np.float32)
        total = max(float(weight.sum()), 1e-9)
        rows -= self.weight @ rows / np.float32(total)
        gram = np.zeros((rows.shape[1],) * 2)
        for block in blocks(*rows.shape):
            teaching = self.weight[block] > 0
            scaled = rows[block]
            if (self.weight[block] != 1).any():
                scaled = scaled[teaching] * np.sqrt(self.weight[block][teaching, None])
            gram += scaled.T @ scaled
        spread, axes = np.linalg.eigh(gram)
        axes = axes.astype(np.float32)
        #: Axes × penalties.
        self.shrink = (1 / (spread.clip(min=0)[:, None] + PENALTIES)).astype(np.float32)
        #: Images × penalties: how much each image's own target moves its prediction.
        self.leverage = np.empty((len(rows), len(PENALTIES)), dtype=np.float32)
        for block in blocks(*rows.shape):
            rows[block] = rows[block] @ axes
            self.leverage[block] = rows[block] ** 2 @ self.shrink
        self.leverage += 1 / total
        self.leverage *= self.weight[:, None]
        self.leverage.clip(max=1 - 1e-3, out=self.leverage)
        self.rows, self.total = rows, total
        self.penalty: int | None = None

    def predict(self, targets: Floats) -> Floats:
        """Each row's targets less their mean, as the other rows predict them. The first call picks the penalty."""
        targets = targets.astype(np.float32)
        targets -= self.weight @ targets / np.float32(self.total)
        moments = self.rows.T @ (targets * self.weight[:, None])

        def left_out(rows: slice | np.ndarray, penalty: int) -> Floats:
            leverage = self.leverage[rows, penalty, None]
            predicted = self.rows[rows] @ (moments * self.shrink[:, penalty, None])
            predicted -= leverage * targets[rows]
            predicted /= 1 - leverage
            return predicted

        if self.penalty is None:
            taught = np.flatnonzero(self.weight)
            sample = taught[:: 1 + len(taught) // SAMPLE]
            errors = [((left_out(sample, n) - targets[sample]) ** 2).sum() for n in range(len(PENALTIES))]
            self.penalty = int(np.argmin(errors))
        return left_out(slice(None), self.penalty)


class Scaling:
    """It gives features columns of mean 0 and equal spread, in rows of about length 1."""

    def __init__(self, features: Floats) -> None:
        sample = features[:: 1 + len(features) // SAMPLE].astype(np.float64)
        low, high = sample.min(axis=0), sample.max(axis=0)
        # First into -1 to 1, where no square can overflow or vanish.
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        scale = np.divide(1, reach, out=np.zeros(len(reach)), where=reach > 1e-300)
        sample -= middle
        sample *= scale
        spread = sample.std(axis=0)
        self.middle = middle + sample.mean(axis=0) * reach
        self.scale = scale / np.where(spread > 0, spread, 1)
        if features.dtype.itemsize <= 4 and max(self.scale.max(), reach.max()) < 1e30:
            self.middle, self.scale = self.middle.astype(np.float32), self.scale.astype(np.float32)
        self.varied, self.width = max(1, np.count_nonzero(scale)), len(scale)
        self.mixing = None
        if self.width > WIDEST:
            random = np.random.default_rng(0).standard_normal((self.width, PROJECTED), dtype=np.float32)
            self.mixing, self.width = random / PROJECTED**0.5, PROJECTED

    def apply(self, rows: Floats) -> Floats:
        # A row outside the sample may lie any distance from it.
        with np.errstate(over="ignore"):
            scaled = np.subtract(rows, self.middle, dtype=self.middle.dtype)
            scaled *= self.scale
        scaled = scaled.clip(-1e9, 1e9, out=scaled).astype(np.float32, copy=False)
        # Halfway to length 1 tames outliers. All the way would leave nothing of a single column but its sign.
        scaled *= 1 / np.sqrt((np.einsum("ij,ij->i", scaled, scaled) + self.varied) / 2)[:, None]
        return scaled if self.mixing is None else scaled @ self.mixing


def _standardised(features: Floats) -> Floats:
    scaling = Scaling(features)
    rows = np.empty((len(features), scaling.width), dtype=np.float32)
    for block in blocks(*features.shape):
        rows[block] = scaling.apply(features[block])
    return rows


class Kernel:
    """Kernel ridge regression on unit vectors."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        """`weights` say how much each point teaches."""
        self.centres, self.weights = points[:CENTRES], weights
        self.alike = self._likeness(points.astype(float))
        penalty = KERNEL_PENALTY * self.alike[:CENTRES] + 1e-6 * np.eye(len(self.centres))
        weighted = self.alike.T * weights
        self.solved = np.linalg.solve(weighted @ self.alike + penalty, weighted)

    def predict(self, targets: Floats, points: Floats) -> Floats:
        weights = (self.solved @ targets).astype(np.float32)
        return np.concatenate([self._likeness(points[block]) @ weights for block in blocks(*points.shape)])

    def errors(self, targets: Floats) -> Floats:
        return targets - self.alike @ (self.solved @ targets)

    def held_out_errors(self, targets: Floats) -> Floats:
        """Each target, less what the other points predict of it."""
        return self.errors(targets) / (1 - np.einsum("ic,ci->i", self.alike, self.solved))[:, None]

    def influence(self, points: Floats) -> Floats:
        """How much each target moves the prediction at the point that stands in its place in `points`."""
        return np.einsum("ic,ci->i", self._likeness(points), self.solved)

    def _likeness(self, points: Floats) -> Floats:
        found = points @ (KERNEL_WIDTH * self.centres.T)
        found -= KERNEL_WIDTH
        return np.exp(found, out=found)
