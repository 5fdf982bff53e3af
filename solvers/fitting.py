"""QR fits of a Design, and the rank rule that every engine shares.

The rank rule: columns are independent when the sum of (noise_j / distance_j)^2 is below 1, with
distance_j the distance of column j from the span of the others. That sum is the squared Frobenius
norm of diag(noise) R^-1. It does not depend on the columns' order, and never falls as one is added.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from mipbss.solvers.design import EPS, Design

EXACT_FIT = 1e-24  # as a share of the empty model's objective

Columns = Sequence[int] | np.ndarray


class Fit(NamedTuple):
    """A least-squares fit on the Design's unit scale."""

    objective: float
    columns: np.ndarray  # those asked for, less each one that depends on those before it
    coef: np.ndarray  # one per entry of `columns`

    @property
    def rank(self) -> int:
        return len(self.columns)

    @property
    def exact(self) -> bool:
        return self.objective <= EXACT_FIT


def fit(design: Design, columns: Columns) -> Fit:
    """Fit the target on these columns by QR."""
    columns = np.asarray(columns, dtype=np.intp)
    size = len(columns)
    if size == 0:
        return Fit(float(design.target @ design.target), columns, np.zeros(0))
    factor = triangular_factor(stacked(design, columns, with_target=True))
    inverse, singular = lapack.dtrtri(factor[:size, :size])
    with np.errstate(over="ignore", invalid="ignore"):
        inverse *= design.noise[columns, None]
        independent = not singular and np.vdot(inverse, inverse) < 1
    if not independent and len(kept := _independent(design, columns)) < size:
        return fit(design, kept)
    coef = lapack.dtrtrs(factor[:size, :size], factor[:size, size])[0]
    return Fit(float(factor[size, size] ** 2), columns, coef)


def residual_sum_of_squares(design: Design, fitted: Fit) -> float:
    """The fit's objective without its ridge penalty."""
    if not design.ridge:
        return fitted.objective
    residual = design.target - design.matrix[:, fitted.columns] @ fitted.coef
    return float(residual @ residual)


def drop_costs(design: Design, fitted: Fit) -> np.ndarray:
    """How much the objective rises without each one of the fit's columns."""
    inverse = lapack.dtrtri(triangular_factor(stacked(design, fitted.columns)))[0]
    return fitted.coef**2 / np.einsum("ij,ij->i", inverse, inverse)


def stacked(design: Design, columns: Columns, *, with_target: bool = False) -> np.ndarray:
    """A copy of these columns, then the target, over a row for each column's ridge penalty."""
    return stack_penalty(
        design.matrix[:, columns], design.penalty[columns], design.target if with_target else None
    )


def stack_penalty(matrix: np.ndarray, penalty: np.ndarray, target: np.ndarray | None) -> np.ndarray:
    """[matrix target] over [diag(sqrt(penalty)) 0]: a ridge fit as plain least squares."""
    rows, size = matrix.shape
    extra = size if penalty.any() else 0
    table = np.zeros((rows + extra, size + (target is not None)), order="F")
    table[:rows, :size] = matrix
    if target is not None:
        table[:rows, size] = target
    if extra:
        np.fill_diagonal(table[rows:, :size], np.sqrt(penalty))
    return table


def triangular_factor(table: np.ndarray) -> np.ndarray:
    """The square R of a QR factorisation. Overwrites `table`."""
    rows, width = table.shape
    factor = np.zeros((width, width), order="F")
    if rows == 0:
        return factor
    return lapack.dtpqrt(0, min(width, 16), factor, table, overwrite_a=True, overwrite_b=True)[0]


def project_out(design: Design, basis: Columns, columns: Columns) -> np.ndarray:
    """What is left of [columns target] beside the independent columns `basis`, in new rows.

    Inner products of the result are those of the residuals. The penalty of `columns` is not in it:
    each one's penalty row is orthogonal to everything else, so it stays as it was.
    """
    spanning = stacked(design, basis)
    table = np.zeros((len(spanning), len(columns) + 1), order="F")
    table[: len(design.target), :-1] = design.matrix[:, columns]
    table[: len(design.target), -1] = design.target
    if len(basis) == 0:
        return table
    reflectors, scalars, _, _ = lapack.dgeqrf(spanning, overwrite_a=True)
    return _reflect(reflectors, scalars, table)[len(basis) :]


def project_out_span(spanning: np.ndarray, table: np.ndarray) -> np.ndarray:
    """What is left of `table` beside columns of norm at most 1, which may be dependent.

    Only directions as faint as the factorisation's own rounding are ignored, far below the rank
    rule, so no choice among those columns fits anything better than this projection does.
    """
    if spanning.size == 0:
        return table
    reflectors, _, scalars, _, _ = lapack.dgeqp3(spanning)
    rank = int(np.count_nonzero(np.abs(reflectors.diagonal()) > 32 * EPS))
    return _reflect(reflectors[:, : len(scalars)], scalars, table)[rank:]


def span_bound(design: Design, columns: Columns) -> float:
    """A lower bound on the objective of every subset of these columns: the fit on them all."""
    rows = len(design.target)
    if design.ridge and len(columns) > rows:
        return _wide_ridge_objective(design, columns)
    table = stacked(design, columns, with_target=True)
    residual = project_out_span(table[:, :-1], table[:, -1:])
    return float(np.vdot(residual, residual))


def _wide_ridge_objective(design: Design, columns: Columns) -> float:
    """y'(I + X P^-1 X')^-1 y, by a QR factorisation with one column per row of the data."""
    penalty = design.penalty[columns]
    used = penalty > 0
    if not used.any() or penalty[used].min() < 1e-12 or not design.constant[columns][~used].all():
        return 0.0  # So faint a ridge bounds nothing, and would not survive the rounding.
    rows = len(design.target)
    weighted = design.matrix[:, np.asarray(columns)[used]] / np.sqrt(penalty[used])
    factor = triangular_factor(np.vstack([weighted.T, np.eye(rows)]))
    solved = lapack.dtrtrs(factor, design.target, trans=1)[0]
    return float(solved @ solved)


def _reflect(reflectors: np.ndarray, scalars: np.ndarray, table: np.ndarray) -> np.ndarray:
    work = 64 * table.shape[1] + 8192
    return lapack.dormqr("L", "T", reflectors, scalars, table, work)[0]


def _independent(design: Design, columns: np.ndarray) -> np.ndarray:
    """Keep each column in turn if the rank rule still holds with it (Gram-Schmidt, done twice)."""
    table = stacked(design, columns)
    limit = min(table.shape)
    basis = np.zeros((limit, len(table)))
    inverse = np.zeros((limit, limit))  # diag(noise) R^-1 of the kept columns
    kept: list[int] = []
    total = 0.0
    for column, vector in zip(columns, table.T, strict=True):
        size = len(kept)
        if size == limit:
            break
        loadings = np.zeros(size)
        for _ in range(2):
            correction = basis[:size] @ vector
            vector = vector - correction @ basis[:size]
            loadings += correction
        distance = np.linalg.norm(vector)
        numerators = np.append(-inverse[:size, :size] @ loadings, design.noise[column])
        if numerators @ numerators < (1 - total) * distance**2:
            basis[size] = vector / distance
            inverse[: size + 1, size] = numerators / distance
            total += numerators @ numerators / distance**2
            kept.append(column)
    return np.array(kept, dtype=np.intp)
