"""The search for the s columns whose singular values stray farthest from 1."""

import math

import numpy as np

from mipbss.certificates.blocks import block_search_bytes, find_indefinite_block, row_blocks
from mipbss.certificates.bound import Bound, Deadline, Proof, raise_floor
from mipbss.certificates.superset import ROUNDING
from mipbss.solvers.memory import require_memory

_GAP = 1e-10
_STARTS = 5


def isometry_constant(matrix: np.ndarray, size: int, deadline: Deadline) -> Bound:
    """The largest |singular value - 1| over the sets of `size` columns, and that set."""
    require_memory(block_search_bytes(matrix.shape[1], size), "The search for the RIP constant")
    radii = _gershgorin_radii(matrix, size)
    stretch, shrink = _Extreme(matrix, radii, size, 1.0), _Extreme(matrix, radii, size, -1.0)
    first, second = sorted((stretch, shrink), key=lambda side: -side.best)
    upper = first.ceiling(0.0, deadline.share(0.7))
    upper = max(upper, second.ceiling(first.best, deadline))
    winner = max(first, second, key=lambda side: side.best)
    return Bound(winner.best, max(upper, winner.best), tuple(sorted(winner.columns)))


def _gershgorin_radii(matrix: np.ndarray, size: int) -> np.ndarray:
    """For each column, the sum of its size - 1 largest inner products with others."""
    radii = np.empty(matrix.shape[1])
    for rows in row_blocks(len(radii)):
        entries = np.abs(matrix.T[rows] @ matrix)
        np.fill_diagonal(entries[:, rows], 0.0)
        entries.partition(-size, axis=1)
        radii[rows] = entries[:, len(radii) - size + 1 :].sum(axis=1)
    return radii


class _Extreme:
    """The largest of sign * (singular value - 1). Adding a column never lowers it (interlacing)."""

    def __init__(self, matrix: np.ndarray, radii: np.ndarray, size: int, sign: float) -> None:
        self._matrix, self._size, self._sign = matrix, size, sign
        self._own = sign * np.sum(matrix**2, axis=0)
        self._reach = self._own + radii  # a block's sign * eigenvalue is at most one of its rows'
        self._rounding = ROUNDING * size * np.abs(self._own).max()
        self.best = self._unresolved = -math.inf
        self.columns: list[int] = []
        for column in np.argsort(-self._reach)[:_STARTS]:
            self._offer([int(column)])

    def ceiling(self, enough: float, deadline: Deadline) -> float:
        """A proved upper bound, which need be no lower than `enough`."""
        gershgorin = math.sqrt(max(self._sign * (self._reach.max() + self._rounding), 0.0))
        ceiling = min(self._sign * (gershgorin - 1), self._deviation(list(range(len(self._own)))))

        def best() -> float:
            return max(self.best, enough)

        if ceiling <= best() + _GAP:
            return best()
        if deadline.passed:
            return ceiling
        floor = raise_floor(
            lambda level: self._prove(max(-level, enough)), lambda: -best(), -ceiling, deadline
        )
        return min(max(-floor, self._unresolved), ceiling)

    def _prove(self, level: float) -> Proof:
        while True:
            limit = max(level, self.best + _GAP * (1 + abs(self.best)))
            singular = max(1 + self._sign * limit, 0.0)
            if singular == 0:
                return
            weights = np.full(len(self._matrix), -self._sign)
            shift = self._sign * singular**2 - self._rounding
            block = yield from find_indefinite_block(self._matrix, weights, shift, self._size)
            if not block:
                return
            before = self.best
            self._offer(block)
            if self.best <= before:  # Rounding hides which side it is on: prove a little less.
                square = max(singular**2 + 4 * self._sign * self._rounding, 0.0)
                level = self._unresolved = max(
                    self._sign * (math.sqrt(square) - 1), self._unresolved
                )
            yield

    def _deviation(self, columns: list[int]) -> float:
        if self._sign < 0 and len(columns) > len(self._matrix):
            return 1.0
        singular = np.linalg.svd(self._matrix[:, columns], compute_uv=False)
        return float(singular[0] - 1 if self._sign > 0 else 1 - singular[-1])

    def _offer(self, columns: list[int]) -> None:
        """Fill a set greedily, improve it by exchanges, and keep it if it is the best."""
        while len(columns) < self._size:
            columns = self._extended(columns)
        deviation, unchanged = self._deviation(columns), 0
        while self._size > 1 and unchanged < self._size:
            trial = self._extended(columns[1:])
            if (found := self._deviation(trial)) > deviation + _GAP * (1 + abs(deviation)):
                columns, deviation, unchanged = trial, found, 0
            else:
                columns, unchanged = columns[1:] + columns[:1], unchanged + 1
        if deviation > self.best:
            self.best, self.columns = deviation, columns

    def _extended(self, columns: list[int]) -> list[int]:
        """Add the column that does most in the plane of it and the extreme eigenvector."""
        chosen = self._matrix[:, columns]
        values, vectors = np.linalg.eigh(self._sign * chosen.T @ chosen)
        products = chosen @ vectors[:, -1] @ self._matrix
        scores = self._own / 2 + np.hypot((values[-1] - self._own) / 2, products)
        scores[columns] = -np.inf
        return [*columns, int(scores.argmax())]
