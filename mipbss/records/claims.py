"""From a solution's names, positions and masks to the terms and coefficients of a problem."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mipbss import checks, model_names
from mipbss.records.solutions import Solution
from mipbss.solvers.rules import Terms
from mipbss.statement import Statement

_INTERCEPTS = ("intercept", "(intercept)", "const")
_TRUTHS = {"true": True, "false": False}


class Claim(NamedTuple):
    """Each part is None if the solution does not give it."""

    terms: Terms | None
    coef: np.ndarray | None  # one per encoded column
    intercept: float | None


class Interpreter:
    """A name is a label if one is spelled that way, and otherwise a position among the columns."""

    def __init__(self, statement: Statement) -> None:
        self._statement, self._width = statement, len(statement.encoding.columns)
        self._columns = {str(name): j for j, name in enumerate(statement.encoding.columns)}
        # With whole numbers as labels, an unknown one is a mistake and not a position.
        self._positional = not any(isinstance(name, int) for name in statement.encoding.columns)

    def claim(self, solution: Solution) -> Claim:
        if solution.variables is not None:
            return self._model_point(solution.variables)
        entries, given = solution.support, solution.coefficients
        vector = None if entries is None else self._vector(entries)
        if vector is not None and np.isin(vector, (0, 1)).all():
            entries = [str(self._statement.encoding.columns[j]) for j in np.flatnonzero(vector)]
        elif vector is not None and given is None:
            entries, given = None, vector.tolist()
        terms = None if entries is None else frozenset(map(self._term, entries))
        if entries is not None and len(set(entries)) < len(entries):
            raise ValueError(
                f"The support repeats an entry. A mask needs one for each of {self._width} columns."
            )
        if given is None:
            return Claim(terms, None, None)
        if isinstance(given, list):
            return Claim(terms, self._listed_coefficients(given, entries), solution.intercept)
        coef, intercept = np.zeros(self._width), solution.intercept
        for name, value in given.items():
            if name.lower() in _INTERCEPTS and name not in self._columns:
                intercept = value
            else:
                coef[self._column(name, "the coefficients")] = value
        return Claim(terms, coef, intercept)

    def owners(self, columns: np.ndarray) -> Terms:
        """The terms that have any of these columns."""
        return frozenset(self._owner[j] for j in columns.tolist())

    @cached_property
    def _owner(self) -> dict[int, int]:
        return {j: t for t, columns in enumerate(self._statement.problem.terms) for j in columns}

    @cached_property
    def _terms(self) -> dict[str, int]:
        table = self._statement.terms
        labels = [*self._statement.encoding.terms, *table.names]
        return {str(label): table.find(label, "the support") for label in labels}

    def _model_point(self, variables: dict[str, float]) -> Claim:
        if not any(re.match(rf"[bz]_\d|{model_names.INTERCEPT}$", name) for name in variables):
            raise ValueError(
                "The solution has none of the model's variables (b_..., z_... and intercept). "
                "Solve a model written by mipbss export."
            )
        return Claim(*model_names.read_point(self._statement, variables))

    def _vector(self, entries: list[Any]) -> np.ndarray | None:
        """The entries as one number for each column, if they cannot be a list of columns."""
        if len(entries) != self._width:
            return None
        values = [_TRUTHS.get(str(entry).lower(), entry) for entry in entries]
        with suppress(ValueError, OverflowError):
            vector = np.array(values, dtype=float)
            spelled = {f"{number:g}" for number in vector}
            lists_all = spelled in (set(self._columns), set(map(str, range(self._width))))
            if np.isfinite(vector).all() and (isinstance(values[0], bool) or not lists_all):
                return vector
        return None

    def _listed_coefficients(self, values: list[float], entries: list[Any] | None) -> np.ndarray:
        coef = np.zeros(self._width)
        if entries is not None and len(values) == len(entries) != self._width:
            coef[[self._column(entry, "the support") for entry in entries]] = values
        elif len(values) == self._width:
            coef[:] = values
        else:
            raise ValueError(f"There are {len(values)} coefficients for {self._width} columns.")
        return coef

    def _term(self, entry: Any) -> int:
        if str(entry) in self._terms:
            return self._terms[str(entry)]
        return self._owner[self._column(entry, "the support")]

    def _column(self, entry: Any, where: str) -> int:
        if isinstance(entry, bool):
            raise ValueError(f"A mask needs one entry for each of the {self._width} columns.")
        if str(entry) in self._columns:
            return self._columns[str(entry)]
        with suppress(ValueError, OverflowError):
            if (number := float(entry)).is_integer():
                if str(int(number)) in self._columns:
                    return self._columns[str(int(number))]
                if self._positional and 0 <= number < self._width:
                    return int(number)
        raise checks.unknown_name(entry, self._statement.encoding.columns, where)
