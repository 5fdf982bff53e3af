"""The one search behind separability, rho and RNO.

It chooses terms to *miss* on the inside and terms to *use* on the outside, so that as little as
possible is left of the missed ones once the used ones are projected out. Missing or using more
terms never leaves more, so taking every undecided term on both sides bounds a whole subtree.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mipbss.certificates.bound import Deadline, Proof, raise_floor
from mipbss.certificates.columns import BOUND_MARGIN, Columns
from mipbss.certificates.residual import (
    Residual,
    choose_measured,
    choose_removed,
    promise,
    residual_of,
)

GAP = 1e-10
"""A finished search has shown that nothing is lower than its best by this share."""

Term = tuple[int, ...]
Terms = tuple[Term, ...]


def flatten(terms: Iterable[Term]) -> list[int]:
    return [column for term in terms for column in term]


class _Side(NamedTuple):
    """A node's choice among the terms of one side."""

    taken: Terms
    free: Terms
    wanted: int

    def settled(self) -> "_Side":
        """The same, with a choice that is no choice made."""
        if 0 < self.wanted < len(self.free):
            return self
        return _Side(self.taken + self.free[: self.wanted], (), 0)

    def children(self) -> tuple["_Side", "_Side"]:
        """Without the first free term, and with it."""
        first, rest = self.free[:1], self.free[1:]
        without = _Side(self.taken, rest, self.wanted)
        return without.settled(), _Side(self.taken + first, rest, self.wanted - 1).settled()


class Search:
    """The least eigenvalue over the choices of `misses` inside terms and `uses` outside ones.

    The `fixed` columns are always projected out, and so are the inside terms that are not missed.
    With `angles` they are not, and the missed terms are orthonormalised first.
    """

    def __init__(
        self,
        columns: Columns,
        inside: Terms,
        outside: Terms,
        misses: int,
        uses: int,
        *,
        fixed: Sequence[int] = (),
        angles: bool = False,
    ) -> None:
        self._columns, self._fixed, self._angles = columns, list(fixed), angles
        self._inside, self._outside, self._misses, self._uses = inside, outside, misses, uses
        self._outside_columns = flatten(outside)
        self._starts = np.cumsum([0, *map(len, outside[:-1])])
        self._zero = columns.tolerance([*fixed, *flatten(inside), *self._outside_columns])
        self.best = math.inf
        self.missed: Terms = ()
        self.used: Terms = ()
        if misses < len(inside):
            used = self._complete(inside, ())
            self._inside = tuple(sorted(inside, key=lambda term: self.value((term,), used)))
        self._offer(self._inside[:misses], ())

    def run(self, deadline: Deadline) -> float:
        """Search until the deadline, and return a lower bound. It is `best` if that is proved."""
        if self.best == 0 or self.floor >= self.best * (1 - GAP):
            self.floor = self.best
        elif not deadline.passed:
            self.floor = raise_floor(self._prove, lambda: self.best, self.floor, deadline)
        return self.floor

    @cached_property
    def floor(self) -> float:
        """The best lower bound so far; at first, from missing and using every term."""
        return self.value(self._inside, self._outside, BOUND_MARGIN)

    def value(self, missed: Terms, used: Terms, margin: float = 1.0) -> float:
        residual = self._residual(missed, used, margin)
        return 0.0 if residual is None else residual.least

    def _residual(self, missed: Terms, used: Terms, margin: float = 1.0) -> Residual | None:
        kept = [] if self._angles else [term for term in self._inside if term not in missed]
        removed = [*self._fixed, *flatten(kept), *flatten(used)]
        return residual_of(
            self._columns, flatten(missed), removed, angles=self._angles, margin=margin
        )

    def _ranked(self, residual: Residual | None, used: Terms) -> Terms:
        """The outside terms that are not in use, the most promising first."""
        order: Iterable[int] = range(len(self._outside))
        if residual is not None:
            scores = promise(residual, self._columns.unit[:, self._outside_columns], self._zero)
            order = np.argsort(-np.add.reduceat(scores - 1, self._starts), kind="stable").tolist()
        return tuple(self._outside[place] for place in order if self._outside[place] not in used)

    def _complete(self, missed: Terms, used: Terms) -> Terms:
        """Add terms greedily, up to the full number."""
        if self._uses == len(self._outside):
            return self._outside
        while len(used) < self._uses:
            used += self._ranked(self._residual(missed, used), used)[:1]
        return used

    def _offer(self, missed: Terms, used: Terms, polish: bool = False) -> bool:
        """Keep this choice if it is the best so far, and perhaps improve it by exchanges."""
        used = self._complete(missed, used)
        value = self.value(missed, used)
        improved = value < self.best
        if improved:
            self.best, self.missed, self.used = value, missed, used
        if improved and polish:
            self._polish()
        return improved

    def _polish(self) -> None:
        for _ in range(3):
            before = self.best
            for leaving in self.used:
                self._offer(self.missed, tuple(term for term in self.used if term != leaving))
            if self.best >= before * (1 - GAP):
                return

    def _prove(self, level: float) -> Proof:
        # Terms of several columns come first: once they are decided, a compiled search takes over.
        ranked = self._ranked(self._residual(self.missed, ()), ())
        ranked = tuple(sorted(ranked, key=lambda term: (len(term) == 1, term not in self.used)))
        if len(ranked[0]) > 1:
            self._polish()
        nodes = [
            (
                _Side((), self._inside, self._misses).settled(),
                _Side((), ranked, self._uses).settled(),
            )
        ]
        while nodes and self.best > 0:
            inside, outside = nodes.pop()
            if not inside.free and not outside.free:
                self._offer(inside.taken, outside.taken)
            elif (compiled := self._compiled(inside, outside, level)) is not None:
                for _ in compiled:
                    if self.best == 0:
                        return
                    yield
            elif self._bound(inside, outside) < self._threshold(level):
                if inside.free:
                    nodes += [(child, outside) for child in inside.children()]
                else:
                    nodes += [(inside, child) for child in outside.children()]
            yield

    def _threshold(self, level: float) -> float:
        return min(level, self.best * (1 - GAP))

    def _bound(self, inside: _Side, outside: _Side) -> float:
        missed, used = inside.taken + inside.free, outside.taken + outside.free
        if len(flatten(used)) > 2 * len(self._columns.unit):
            return self.floor  # so many columns span everything, and finding that out is slow
        return self.value(missed, used, BOUND_MARGIN)

    def _compiled(self, inside: _Side, outside: _Side, level: float) -> Proof | None:
        """The rest of the search below a node, if it is a choice of columns on one side."""
        free = inside.free + outside.free
        if any(len(term) > 1 for term in free):
            return None
        if inside.free and (outside.free or inside.taken or self._angles):
            return None
        residual = self._residual(inside.taken + inside.free, outside.taken, BOUND_MARGIN)
        if residual is None:
            return None

        def threshold() -> float:
            return self._threshold(level)

        def offer(places: Sequence[int], polish: bool) -> bool:
            chosen = tuple(free[place] for place in places)
            if inside.free:
                return self._offer(chosen, outside.taken)
            return self._offer(inside.taken, outside.taken + chosen, polish)

        if inside.free:
            return choose_measured(residual, inside.wanted, threshold, offer)
        candidates = self._columns.unit[:, flatten(free)]
        return choose_removed(residual, candidates, outside.wanted, self._zero, threshold, offer)
