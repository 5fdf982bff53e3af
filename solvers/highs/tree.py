"""Branch and bound over HiGHS's relaxations, and enumeration of what it leaves."""

import math

import numpy as np

from mipbss.solvers import enumeration
from mipbss.solvers.control import Control
from mipbss.solvers.highs.branching import Sos
from mipbss.solvers.highs.formulation import owners
from mipbss.solvers.highs.nodes import Node, OpenNodes
from mipbss.solvers.incumbent import Incumbent
from mipbss.solvers.local_search import LocalSearch
from mipbss.solvers.problem import Problem

SCANNED_ROOM = 2  # The last two terms of a support cost less to scan than to branch on.
_PATIENCE = 10  # failures in a row
_NODES_PER_RESTART = 50


class Tree:
    """The open nodes of one search. Both ways of closing them stop when the Control says so."""

    def __init__(self, problem: Problem, incumbent: Incumbent, control: Control):
        self.problem, self.incumbent, self.control = problem, incumbent, control
        self.open = OpenNodes(self.problem)
        self.open.push(Node.root(self.problem))
        self.nodes = 0
        self.relaxations = 0  # that HiGHS solved
        self.ceiling = math.inf  # on the bounds that are reported, while they rest on an assumption
        self._total = self.open.count

    @property
    def lower_bound(self) -> float:
        return min(self.open.bound, self.ceiling)

    def branch_and_bound(self, formulation: Sos) -> None:
        """Close nodes until none is left, or until HiGHS fails at the root or keeps failing."""
        problem, incumbent = self.problem, self.incumbent
        local_search, failures = LocalSearch(problem), 0
        term_of, coef = owners(problem), np.zeros(len(problem.design.penalty))
        while (node := self._next()) is not None:
            if self.nodes % _NODES_PER_RESTART == 0:
                local_search.restart(incumbent, lambda: self.control.stopped)
            if node.refit:
                bound = max(node.bound, problem.span_bound(node.terms))
                node = node._replace(bound=bound, refit=False)
            if node.bound < incumbent.cutoff and node.free:
                if relaxed := formulation.relax(node, self.control.seconds_left):
                    node, coef = relaxed
                    self.relaxations, failures = self.relaxations + 1, 0
                elif not self.relaxations or (failures := failures + 1) == _PATIENCE:
                    self.open.push(node)
                    return
            if node.bound >= incumbent.cutoff:
                continue
            if min(problem.k - len(node.chosen), len(node.free)) <= SCANNED_ROOM:
                self._enumerate(node)
                continue
            # Excluding the term that the relaxation leans on most raises the bound most.
            usage = np.bincount(term_of, coef**2, len(problem.terms))
            term = node.free[int(usage[list(node.free)].argmax())]
            self.open.push(node.excluding(problem, [term]))
            self.open.push(node.including(problem, frozenset([term])))

    def enumerate_rest(self) -> None:
        while (node := self._next()) is not None:
            self.nodes += self._enumerate(node)

    def _next(self) -> Node | None:
        while self.open and not self.control.stopped:
            self._report(math.inf, 0)
            if (node := self.open.pop()).bound < self.incumbent.cutoff:
                self.nodes += 1
                return node
        return None

    def _enumerate(self, node: Node) -> int:
        """Try the node's supports, and count them. If that is cut short, it is open again."""
        if not node.free:
            self.incumbent.offer(node.chosen)
            return 1
        tried, count = 0, node.count(self.problem)
        for more in enumeration.supports_under(
            self.problem, self.incumbent, node.chosen, node.free
        ):
            tried += more
            self._report(node.bound, max(count - tried, 0))
            if self.control.stopped:
                self.open.push(node)
                break
        return tried

    def _report(self, bound_in_hand: float, count_in_hand: int) -> None:
        if self.control.report_due:
            done = 1 - min(self.open.count + count_in_hand, self._total) / self._total
            bound = min(self.lower_bound, bound_in_hand)
            self.control.report(self.incumbent, bound, done, self.nodes)
