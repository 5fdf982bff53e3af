"""A design's columns, reduced to what their inner products need, and residuals among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mipbss.solvers.design import RANK_TOLERANCE, Design, column_norms

# A bound treats a direction as absent only well inside the rank rule, which keeps it a bound.
BOUND_MARGIN = 0.01


@dataclass(frozen=True)
class Columns:
    """With Z = unit * norms, Z'Z is X'X / n, or a covariance matrix."""

    unit: np.ndarray  # (at most min(n, d), d); each column has norm 1 or 0
    norms: np.ndarray  # (d,)
    tolerances: np.ndarray  # (d,) a residual of a unit column below this counts as none

    @classmethod
    def of(cls, design: Design) -> "Columns":
        """The design's columns in the caller's units, whatever its ridge."""
        lengths = column_norms(design.matrix)
        return cls(
            np.asfortranarray(normalised(design.matrix)),
            lengths * design.scales / np.sqrt(design.n_rows),
            np.where(design.constant, RANK_TOLERANCE, design.noise),
        )

    @property
    def matrix(self) -> np.ndarray:
        return self.unit * self.norms

    def tolerance(self, columns: Sequence[int]) -> float:
        return float(self.tolerances[list(columns)].max(initial=0.0))

    def span(self, columns: Sequence[int], margin: float = 1.0) -> np.ndarray:
        """An orthonormal basis of these columns."""
        return pivoted_qr(self.unit[:, list(columns)], margin * self.tolerance(columns)).basis

    def independent(self, columns: Sequence[int]) -> bool:
        return self.span(columns).shape[1] == len(columns)

    def take(self, columns: Sequence[int]) -> "Columns":
        kept = list(columns)
        return Columns(self.unit[:, kept], self.norms[kept], self.tolerances[kept])


class Factors(NamedTuple):
    """matrix[:, order[:rank]] == basis @ triangle, and the basis spans the other columns too."""

    basis: np.ndarray
    triangle: np.ndarray
    order: np.ndarray


def pivoted_qr(matrix: np.ndarray, tolerance: float) -> Factors:
    """QR up to the first pivot at or below the tolerance. LAPACK is called directly, as SciPy's
    wrapper takes longer than the factorisation at the sizes that a search needs."""
    if matrix.size == 0:
        return Factors(np.empty((len(matrix), 0)), np.empty((0, 0)), np.arange(matrix.shape[1]))
    packed, order, reflectors, _, _ = lapack.dgeqp3(matrix, lwork=40 * (matrix.shape[1] + 1))
    rank = int(np.count_nonzero(np.abs(packed.diagonal()) > tolerance))
    if rank == 0:
        return pivoted_qr(matrix[:, :0], tolerance)
    basis, _, _ = lapack.dorgqr(packed[:, :rank], reflectors[:rank], lwork=40 * rank)
    return Factors(basis, np.triu(packed[:rank, :rank]), order - 1)


def project_out(basis: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """What an orthonormal basis leaves of the vectors."""
    return vectors - basis @ (basis.T @ vectors)


def normalised(matrix: np.ndarray, zero: float = 0.0) -> np.ndarray:
    """The columns at norm 1, or 0 where the norm is at most `zero`."""
    norms = column_norms(matrix)
    return matrix / np.where(norms > zero, norms, np.inf)
