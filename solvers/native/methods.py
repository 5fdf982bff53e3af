"""The ways to bound a subproblem: when each applies, what it costs to set up, and its set-up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mipbss.solvers.native import splitting
from mipbss.solvers.native.inverse import Inverse, invert
from mipbss.solvers.native.layout import DOMINANCE, PERSPECTIVE, SUPERSET
from mipbss.solvers.native.subproblem import Subproblem

_SECONDS_PER_CUBE = 3e-11  # of the column count, for a few factorisations


class Bounding(NamedTuple):
    """A method, set up for one subproblem. Threads share it."""

    kind: int
    inverse: Inverse | None = None
    diagonal: np.ndarray | None = None


class Method(NamedTuple):
    applies: Callable[[Subproblem], bool]
    seconds: Callable[[int], float]  # a rough cost of the set-up, from the column count
    set_up: Callable[[Subproblem, float], Bounding | None]  # takes the cutoff too


def _all_single(sub: Subproblem) -> bool:
    return sub.singles == len(sub.widths)


def _has_ridge(sub: Subproblem) -> bool:
    return bool(sub.problem.design.ridge)


def _may_be_invertible(sub: Subproblem) -> bool:
    return _has_ridge(sub) or sub.count <= len(sub.target)


def _perspective(
    split: Callable[[Subproblem], np.ndarray | None],
) -> Callable[[Subproblem, float], Bounding | None]:
    def set_up(sub: Subproblem, _: float) -> Bounding | None:
        diagonal = split(sub)
        return None if diagonal is None else Bounding(PERSPECTIVE, diagonal=diagonal)

    return set_up


METHODS = {
    "superset": Method(
        # A few more columns than rows can be split off (see planning.py).
        lambda sub: _has_ridge(sub) or sub.count <= len(sub.target) + 8 or not _all_single(sub),
        lambda count: 2e-4 + 1.5 * _SECONDS_PER_CUBE * count**3,
        lambda sub, cutoff: Bounding(SUPERSET, inverse=invert(sub, cutoff)),
    ),
    "dominance": Method(
        _all_single,
        lambda count: 3e-4 + 3e-9 * count**2,
        lambda sub, cutoff: Bounding(DOMINANCE),
    ),
    "perspective-ridge": Method(
        lambda sub: (
            _all_single(sub)
            and _has_ridge(sub)
            and sub.count > len(sub.target) / 4
            and sub.penalty[: sub.count].min() > 1e-3
        ),
        lambda count: 2.5e-4,
        _perspective(splitting.from_ridge),
    ),
    "perspective-eigenvalue": Method(
        lambda sub: _all_single(sub) and 150 < sub.count <= len(sub.target),
        lambda count: 2e-4 + _SECONDS_PER_CUBE * count**3,
        _perspective(splitting.from_least_eigenvalue),
    ),
    "perspective-newton": Method(
        lambda sub: _all_single(sub) and _may_be_invertible(sub),
        lambda count: 1.5e-3 + 3e-7 * count**2 + 40 * _SECONDS_PER_CUBE * count**3,
        _perspective(splitting.from_newton),
    ),
}
