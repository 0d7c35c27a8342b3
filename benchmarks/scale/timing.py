import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def best(function: Callable[[], T], tries: int = 3) -> tuple[float, T]:
    """The shortest time in seconds, and the last result."""
    seconds = []
    for _ in range(tries):
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result
