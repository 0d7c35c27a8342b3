"""Label TAG's theory: how far a window's estimate of a worker's accuracy is expected to be from the truth.

A learning curve is the worker's true accuracy at each of their votes, as a sequence.

>>> curve = [0.5 + 0.5 * t / 100 for t in range(100)]
>>> round(expected_error(curve, 10), 4), round(static_bound(curve), 4), best_window(curve)
(0.1025, 0.125, 55)
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from aggregation.errors import InputError
from aggregation.votes import Floats

__all__ = ["best_window", "expected_error", "static_bound"]


def expected_error(curve: ArrayLike, window: int, *, truncated: bool = True) -> float:
    """MAE_k: the mean absolute error of the windowed accuracy, over the worker's votes.

    Windows are cut short at both ends of the curve. `tag` divides by what is left of them; with
    `truncated=False` the divisor is always `window`, as in the paper's formula.
    """
    accuracy = _checked(curve)
    return next(_errors(accuracy, [_whole(window)], truncated))


def static_bound(curve: ArrayLike) -> float:
    """The least mean absolute error that any one accuracy per worker can have: that of the median."""
    accuracy = _checked(curve)
    return float(np.abs(accuracy - np.median(accuracy)).mean())


def best_window(curve: ArrayLike, windows: Iterable[int] | None = None) -> int:
    """The window with the least expected error, among `windows` or else all that differ; the first of equals.

    Trying all takes time cubic in the curve's length, so name some `windows` for thousands of votes.
    """
    accuracy = _checked(curve)
    sizes = sorted(map(_whole, range(1, 2 * len(accuracy)) if windows is None else windows))
    if not sizes:
        raise InputError("There are no windows to choose from.")
    return sizes[int(np.argmin(np.round(list(_errors(accuracy, sizes, True)), 12)))]


def _errors(accuracy: Floats, windows: list[int], truncated: bool) -> Iterator[float]:
    """MAE_k for each of the ascending `windows`, growing every step's window by one vote at a time."""
    n = len(accuracy)
    step = np.arange(n)
    # Row i, column t: the chance of i right votes in step t's window, a Poisson-binomial distribution.
    chances = np.zeros((min(windows[-1], n) + 1, n))
    chances[0] = 1
    size, k = np.zeros(n), 0
    for window in windows:
        while k < min(window, 2 * n):
            k += 1
            joins = step + (k // 2 if k % 2 else -k // 2)
            inside = (joins >= 0) & (joins < n)
            moved = chances[: min(k, n)] * np.where(inside, accuracy[joins.clip(0, n - 1)], 0)
            chances[: len(moved)] -= moved
            chances[1 : len(moved) + 1] += moved
            size += inside
        estimates = np.arange(min(k, n) + 1)[:, None] / (size if truncated else window)
        yield float((np.abs(estimates - accuracy) * chances[: len(estimates)]).sum() / n)


def _checked(curve: ArrayLike) -> Floats:
    try:
        accuracy = np.asarray(curve, dtype=np.float64)
    except (TypeError, ValueError):
        accuracy = np.empty(0)
    if accuracy.ndim != 1 or not accuracy.size or not ((accuracy >= 0) & (accuracy <= 1)).all():
        raise InputError("A learning curve is a sequence of accuracies from 0 to 1, one for each vote.")
    return accuracy


def _whole(window: int) -> int:
    if not (window >= 1 and float(window).is_integer()):
        raise InputError(f"A window is a whole number of votes, 1 or more, not {window!r}.")
    return int(window)
