"""What each formulation learns about a node from its relaxation."""

from typing import NamedTuple

import numpy as np

from mipbss.solvers.highs.bounds import DualBound
from mipbss.solvers.highs.formulation import owners
from mipbss.solvers.highs.limits import LimitProver, Limits
from mipbss.solvers.highs.nodes import Node
from mipbss.solvers.highs.relaxations import BigMRelaxation, SosRelaxation
from mipbss.solvers.incumbent import Incumbent
from mipbss.solvers.problem import Problem

OVERDRAFT = 2.5  # The big-M rows repay their solve once a fit needs this many times the z there is.
_STALE = 0.99  # The limits are proved again once the cutoff has fallen to this share.
_SPARE_FAILURES = 3


class Relaxed(NamedTuple):
    node: Node  # with all that its relaxation proves
    coef: np.ndarray  # the relaxation's solution


class Sos:
    """Its relaxation is the fit on a node's terms. The tree proves that objective by QR."""

    name = "highs-sos"

    def __init__(self, problem: Problem, incumbent: Incumbent):
        self._problem, self._incumbent = problem, incumbent
        self._fit = SosRelaxation(self._problem, incumbent.cutoff)

    def relax(self, node: Node, seconds: float) -> Relaxed | None:
        """None if HiGHS fails."""
        coef = self._fit.solve(node, seconds)
        return None if coef is None else Relaxed(node, coef)


class BigM(Sos):
    """The same, with the big-M rows added wherever that fit breaks them by enough to matter.

    Its bounds hold for the supports whose coefficients are within `assumed`, the caller's limits.
    """

    name = "highs-bigm"

    def __init__(
        self, problem: Problem, incumbent: Incumbent, prover: LimitProver, assumed: np.ndarray
    ):
        super().__init__(problem, incumbent)
        self._prover, self._assumed = prover, assumed
        self._owners = owners(self._problem)
        self._spare_failures = _SPARE_FAILURES
        self._rows: BigMRelaxation | None = None  # built when it is first needed
        self._tighten()

    def relax(self, node: Node, seconds: float) -> Relaxed | None:
        if self._incumbent.cutoff < _STALE * self._cutoff:
            self._tighten()
        relaxed = super().relax(node, seconds)
        if relaxed is None or not self._spare_failures or not self._breaks_rows(relaxed):
            return relaxed
        if self._rows is None:
            self._rows = BigMRelaxation(self._problem, self._cutoff, self._limits)
        if (point := self._rows.solve(node, seconds)) is None:
            self._spare_failures -= 1
            return relaxed
        self._spare_failures = _SPARE_FAILURES
        bounds = self._bound.of(node, point)
        # The limits say nothing about supports above the cutoff that they were proved for.
        node = node._replace(bound=max(node.bound, min(bounds.whole, self._cutoff)))
        if (hopeless := bounds.with_each >= self._incumbent.cutoff).any():
            node = node.excluding(self._problem, np.compress(hopeless, node.free).tolist())
        return Relaxed(node, point.coef)

    def _breaks_rows(self, relaxed: Relaxed) -> bool:
        node, coef = relaxed
        needed = np.zeros(len(self._problem.terms))
        np.maximum.at(needed, self._owners, _shares(coef, self._limits))
        room = self._problem.k - len(node.chosen)
        return bool(needed.max() > 1.001 or needed[list(node.free)].sum() >= OVERDRAFT * room)

    def _tighten(self) -> None:
        self._cutoff = self._incumbent.cutoff
        self._limits = self._prover.at(self._cutoff).within(self._assumed)
        self._bound = DualBound(self._problem, self._limits)
        self._rows = None


def _shares(coef: np.ndarray, limits: Limits) -> np.ndarray:
    """The least z that each coefficient needs."""
    return np.abs(coef) / np.maximum(np.where(coef > 0, limits.upper, -limits.lower), 1e-100)
