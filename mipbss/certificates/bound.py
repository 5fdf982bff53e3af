"""Proved intervals, and the loop that narrows one until time runs out."""

import math
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

from mipbss.checks import non_negative

DEFAULT_TIME_LIMIT = 60.0
_RUNGS = 8
_SLICE = 0.02

Proof = Iterator[None]
"""A search that yields every few milliseconds, and ends once its claim is proved."""


class Bound(NamedTuple):
    """A proved interval. The witness attains one end: the upper of a minimum, the lower of a
    maximum. The ends are equal once a search has finished."""

    lower: float
    upper: float
    witness: Any

    @property
    def exact(self) -> bool:
        """Whether the ends meet."""
        return self.lower == self.upper

    def __str__(self) -> str:
        lower, upper = f"{self.lower:.4g}", f"{self.upper:.4g}"
        return lower if lower == upper else f"between {lower} and {upper}"


_loading_seconds: dict[Callable[..., Any], float] = {}


def load_off_the_clock(kernel: Callable[..., Any], *idle_arguments: Any) -> None:
    """Compile or load a kernel without using up any deadline, so a first run is like any."""
    if kernel not in _loading_seconds:
        start = perf_counter()
        kernel(*idle_arguments)
        _loading_seconds[kernel] = perf_counter() - start


def _now() -> float:
    return perf_counter() - sum(tuple(_loading_seconds.values()))


class Deadline:
    """A moment, `seconds` from now. None is never."""

    def __init__(self, seconds: float | None) -> None:
        limited = seconds is not None and seconds != math.inf
        self._end = _now() + non_negative(seconds, "time_limit") if limited else math.inf

    @property
    def left(self) -> float:
        return max(self._end - _now(), 0.0)

    @property
    def passed(self) -> bool:
        return self.left == 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, after this fraction of the time that is left."""
        return Deadline(self.left * fraction if fraction else 0)


def raise_floor(
    prove: Callable[[float], Proof], best: Callable[[], float], floor: float, deadline: Deadline
) -> float:
    """A lower bound on a minimum, which is `best()` itself if the search ends in time.

    `prove(level)` shows that nothing lies below both `level` and `best()`, which it may lower.
    A depth-first search that is cut short proves nothing, so a long one gives a quarter of its
    time to easier levels, from `floor` upwards.
    """
    exact = prove(math.inf)
    if _advance(exact, deadline.share(0.1)):
        return best()
    step = (best() - floor) / _RUNGS
    rung = prove(floor + step)
    while not deadline.passed:
        if _advance(rung, Deadline(min(_SLICE, deadline.left))):
            floor += step
            if floor >= best():
                break
            rung = prove(floor + step)
        if _advance(exact, Deadline(min(3 * _SLICE, deadline.left))):
            return best()
    return min(floor, best())


def _advance(proof: Proof, deadline: Deadline) -> bool:
    """Run a proof until the deadline, and say whether it is complete."""
    return not any(deadline.passed for _ in proof)
