"""The ways to bound a subproblem: when each applies, what it costs to set up, and its set-up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mipbss.solvers.incumbent import Goal
from mipbss.solvers.native import splitting
from mipbss.solvers.native.gram_rows import GramRows
from mipbss.solvers.native.inverse import Inverse, invert
from mipbss.solvers.native.layout import DOMINANCE, FIRM_RIDGE, PERSPECTIVE, SUPERSET
from mipbss.solvers.native.subproblem import Subproblem
from mipbss.solvers.native.subtree import Base

_MANY_COLUMNS = 3000  # above this, Gram rows on demand cost less than the whole matrix
_SECONDS_PER_CUBE = 3e-11  # of the column count, for a few factorisations


class Bounding(NamedTuple):
    """A method, set up for one subproblem. Threads share it."""

    kind: int
    inverse: Inverse | None = None
    diagonal: np.ndarray | None = None
    rows: GramRows | None = None  # in place of the whole Gram matrix


class Prepared(NamedTuple):
    """What a Base names."""

    base: Base
    sub: Subproblem
    bounding: Bounding


class Method(NamedTuple):
    applies: Callable[[Subproblem], bool]
    seconds: Callable[[Subproblem], float]  # roughly what it costs to set up and to sample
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
        diagonal = sub.once(split.__name__, lambda: split(sub))
        if diagonal is None:
            return None
        partial = split is splitting.from_ridge and sub.count > _MANY_COLUMNS
        return Bounding(PERSPECTIVE, diagonal=diagonal, rows=GramRows(sub) if partial else None)

    return set_up


METHODS = {
    "superset": Method(
        # A few more columns than rows can be split off (see contest.py).
        lambda sub: _has_ridge(sub) or sub.count <= len(sub.target) + 8 or not _all_single(sub),
        lambda sub: 2e-4 + 1.5 * _SECONDS_PER_CUBE * sub.count**3,
        lambda sub, cutoff: Bounding(SUPERSET, inverse=invert(sub, cutoff)),
    ),
    "dominance": Method(
        _all_single,
        lambda sub: 3e-4 + 4e-9 * sub.count**2 * sub.size,
        lambda sub, cutoff: Bounding(DOMINANCE),
    ),
    "perspective-ridge": Method(
        lambda sub: (
            _all_single(sub)
            and _has_ridge(sub)
            and sub.count > len(sub.target) / 4
            and sub.penalty[: sub.count].min() > FIRM_RIDGE
        ),
        lambda sub: 2.5e-4,
        _perspective(splitting.from_ridge),
    ),
    "perspective-eigenvalue": Method(
        lambda sub: _all_single(sub) and 150 < sub.count < 0.85 * len(sub.target),
        lambda sub: 2e-4 + _SECONDS_PER_CUBE * sub.count**3,
        _perspective(splitting.from_least_eigenvalue),
    ),
    "perspective-newton": Method(
        lambda sub: _all_single(sub) and _may_be_invertible(sub),
        lambda sub: 1.5e-3 + 3e-7 * sub.count**2 + 40 * _SECONDS_PER_CUBE * sub.count**3,
        _perspective(splitting.from_newton),
    ),
}


def prepare(goal: Goal, sub: Subproblem, name: str) -> Prepared | None:
    """Set a method up. None if it turns out to have nothing to offer."""
    bounding = METHODS[name].set_up(sub, goal.cutoff / sub.unit)
    base = Base(sub.included, tuple(sub.term_ids.tolist()), name)
    return None if bounding is None else Prepared(base, sub, bounding)
