"""Checks of single arguments. Each returns the clean value, or raises a ValueError."""

import math
from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, cast

import numpy as np


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool | np.bool_) or not (
        isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    ):
        raise ValueError(f"{name} must be a whole number, not {value!r}.")
    number = int(cast(int, value))
    if number < least:
        kind = "not be negative" if least == 0 else f"be at least {least}"
        raise ValueError(f"{name} must {kind}, but it is {value}.")
    return number


def non_negative(value: Any, name: str, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise ValueError(f"{name} must be a number, not {value!r}.")
    number = float(value)
    if number < 0:
        raise ValueError(f"{name} must not be negative, but it is {value}.")
    if number >= below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {limit}, but it is {value}.")
    return number


def one_of(value: Any, name: str, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")
    return value


def finite_vector(values: Any, name: str, n_rows: int) -> np.ndarray:
    """One finite float for each row of X."""
    try:
        if np.iscomplexobj(values) or np.asarray(values).dtype.kind in "mM":
            raise TypeError("they are complex numbers, dates or durations")
        if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        vector = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}.") from None
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.ndim != 1:
        raise ValueError(f"{name} must be one column of numbers, but its shape is {vector.shape}.")
    if len(vector) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {len(vector)}: the lengths differ.")
    if not np.isfinite(vector).all():
        raise _not_finite(name, vector)
    return vector


def finite_matrix(matrix: np.ndarray, names: Sequence[Hashable]) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        if math.isfinite(matrix.sum()):
            return
    for name, column in zip(names, matrix.T, strict=True):
        if not np.isfinite(column).all():
            raise _not_finite(f"Column {name!r}", column)


def unknown_name(name: Any, known: Sequence[Hashable], where: str) -> ValueError:
    """The error for a column that does not exist, with the nearest names that do."""
    if all(isinstance(label, int) for label in known) and list(known) == list(range(len(known))):
        choices = f"Columns are numbered from 0 to {len(known) - 1}."
    else:
        by_text = {str(label).casefold(): label for label in known}
        nearest = get_close_matches(str(name).casefold(), by_text, n=3, cutoff=0.5)
        shown = [by_text[text] for text in nearest] or known[:10]
        listed = ", ".join(map(repr, shown)) + (", ..." if not nearest and len(known) > 10 else "")
        choices = f"Did you mean {listed}?" if nearest else f"The columns are {listed}."
    return ValueError(f"Unknown column {name!r} in {where}. {choices}")


def _not_finite(name: str, values: np.ndarray) -> ValueError:
    row = int(np.flatnonzero(~np.isfinite(values))[0])
    kind = "NaN" if np.isnan(values[row]) else f"infinite ({values[row]})"
    return ValueError(f"{name} is {kind} in row {row} (0-based). Drop the row or impute the value.")
