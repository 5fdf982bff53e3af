"""What every generated design shares: a known sparse model, and a response drawn from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None


@dataclass(frozen=True, eq=False, repr=False)
class Instance:
    """`y = X @ beta + sigma * noise`, with standard Gaussian noise and no intercept.

    `support` holds the sorted positions where `beta` is not zero. In a grouped design, `groups`
    has the form that `mipbss.solve` takes.
    """

    X: np.ndarray
    y: np.ndarray
    beta: np.ndarray
    support: np.ndarray
    sigma: float
    groups: dict[str, list[int]] | None = None

    @property
    def k(self) -> int:
        """The number of true terms: groups in a grouped design, and columns otherwise."""
        if self.groups is None:
            return len(self.support)
        return sum(bool(self.beta[columns].any()) for columns in self.groups.values())

    @property
    def beta_min(self) -> float:
        """The smallest size of a true coefficient."""
        return float(np.abs(self.beta[self.support]).min())

    @property
    def candidates(self) -> list[list[int]] | None:
        """A grouped design's candidate class: the columns of every union of `k` groups."""
        if self.groups is None:
            return None
        unions = combinations(self.groups.values(), self.k)
        return [[column for group in union for column in group] for union in unions]

    def __repr__(self) -> str:
        n, d = self.X.shape
        return f"Instance({n} x {d}, support={self.support.tolist()}, sigma={self.sigma:g})"


def respond(
    X: np.ndarray, support: np.ndarray, beta: ArrayLike, sigma: float, rng: np.random.Generator
) -> Instance:
    """Put `beta` (one number, or one per column of `support`) on X, and draw the response."""
    check_between("sigma", sigma, 0, np.inf)
    values = np.asarray(beta, dtype=float)
    if values.shape not in ((), support.shape) or not (np.isfinite(values) & (values != 0)).all():
        raise ValueError(
            f"beta must be one finite number other than 0, or {len(support)} of them "
            f"(one for each true column), not {beta!r}."
        )
    coefficients = np.zeros(X.shape[1])
    coefficients[support] = values
    y = X @ coefficients + sigma * rng.standard_normal(len(X))
    return Instance(X, y, coefficients, np.sort(support), float(sigma))


def choose_support(d: int, k: int | None, support: ArrayLike | None) -> np.ndarray:
    """The true columns: `support` as given, or else `k` that are evenly spaced."""
    if support is None:
        if k is None:
            raise ValueError("Give k, the number of true columns, or their positions in support.")
        check_count("k", k, most=d)
        return np.arange(k) * d // k
    chosen = np.asarray(support)
    if (
        chosen.ndim != 1
        or chosen.dtype.kind not in "iu"
        or not 0 < len(chosen) == len(np.unique(chosen))
        or not 0 <= chosen.min() <= chosen.max() < d
    ):
        raise ValueError(
            f"support must hold different positions from 0 to {d - 1}, not {support!r}."
        )
    if k not in (None, len(chosen)):
        raise ValueError(f"k is {k}, but support has {len(chosen)} columns. Give only one of them.")
    return chosen.astype(np.intp)


def as_matrix(name: str, values: ArrayLike) -> np.ndarray:
    """A finite float copy of `values`, with at least one row and one column."""
    try:
        matrix = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers: {error}.") from None
    if matrix.ndim != 2 or matrix.size == 0:
        raise ValueError(
            f"{name} must be a matrix with rows and columns, not shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"{name} is {matrix[row, column]} in row {row}, column {column} (0-based)."
        )
    return matrix


def check_count(name: str, value: object, least: int = 1, most: float = np.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limits = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}.")


def check_between(name: str, value: object, low: float, high: float) -> None:
    if (
        not isinstance(value, Real)
        or not np.isfinite(float(value))
        or not low <= float(value) <= high
    ):
        limits = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number {limits}, not {value!r}.")
