"""A piece of the search, as plain data: threads, processes and checkpoints all trade in these."""

from typing import NamedTuple

import numpy as np

from mipbss.solvers.problem import Problem
from mipbss.solvers.rules import Terms


class Base(NamedTuple):
    """An enclosing subtree and a method, which name a factorisation that its pieces can share."""

    included: Terms
    free: tuple[int, ...]
    method: str


class Subtree(NamedTuple):
    """Every support with all the `included` terms and any of the `free` ones."""

    included: Terms
    free: np.ndarray
    bound: float = 0.0  # no support in it has a smaller objective
    share: float = 1.0  # a guess at its part of the whole search
    base: Base | None = None  # None: factor it afresh, and choose its method

    def split_on(self, term: int, base_without: Base | None = None) -> list["Subtree"]:
        """The parts without and with a free term. The latter is to be factored afresh."""
        rest, share = self.free[self.free != term], self.share / 2
        return [
            Subtree(self.included, rest, self.bound, share, base_without),
            Subtree(self.included | {term}, rest, self.bound, share),
        ]


def whole_tree(problem: Problem) -> Subtree:
    return Subtree(problem.rules.include, np.array(problem.free_terms, dtype=np.intp))
