"""Formulas such as `y ~ a + b + a:b + log(c)`, through formulaic."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.types import Factor, Term

from mipbss.checks import unknown_name
from mipbss.solvers.memory import require_memory
from mipbss.tables.cells import listing
from mipbss.tables.frames import column_of, level_codes, numeric_column, require_distinct
from mipbss.tables.settings import tidy_name

_NUMPY = ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "maximum", "minimum", "sin", "sqrt")
_CONTEXT = {name: getattr(np, name) for name in _NUMPY}
_FUNCTIONS = (*_NUMPY, "C", "I", "bs", "cc", "center", "cr", "poly", "scale")
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.keyword, ast.Constant)
_OPERATORS = (ast.operator, ast.unaryop, ast.cmpop, ast.Load)


class Formula:
    """A parsed formula. `available` are the columns that a dot stands for."""

    def __init__(self, text: str, available: Sequence[str]) -> None:
        self.text = tidy_name(text)
        with _explained(self.text):
            context = {"__formulaic_variables_available__": available}
            parsed = formulaic.Formula(self.text, _context=context)
        self.response: Any = getattr(parsed, "lhs", None)
        self.right = getattr(parsed, "rhs", parsed)
        sides = [self.right] if self.response is None else [self.right, self.response]
        if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
            raise ValueError(f"The formula {text!r} must have the form 'target ~ terms'.")
        self.terms = [term for term in self.right if term.degree > 0]
        self.has_intercept = len(self.terms) < len(self.right)
        self.inputs = _inputs(self.terms)
        self.response_inputs = _inputs(self.response or [])

    def with_dot(self, available: Iterable[str]) -> Formula:
        return Formula(self.text, list(available))

    def target(self, frame: pd.DataFrame) -> pd.Series:
        with _explained(self.text):
            values = self.response.get_model_matrix(frame, context=_CONTEXT, na_action="ignore")
        if values.shape[1] != 1:
            raise ValueError(f"The left side of {self.text!r} must be one numeric target.")
        return pd.Series(
            values.iloc[:, 0].to_numpy(np.float64), frame.index, name=values.columns[0]
        )

    def margins(self) -> dict[str, list[str]]:
        """For each interaction, the formula's terms that it contains."""
        parts = {term: set(term.factors) for term in self.terms}
        return {
            term_name(term): [term_name(other) for other in parts if parts[other] < parts[term]]
            for term in self.terms
            if term.degree > 1
        }

    def expand(self, frame: pd.DataFrame, *, drop_first: bool, hierarchy: bool) -> DesignFrame:
        """The terms' columns. An interaction keeps every level, so that it means the same alone
        as in company, unless the hierarchy guarantees that all its margins are in the model."""
        levels = {name: frame[name].cat.categories for name in frame.select_dtypes("category")}
        widths = (
            math.prod(len(levels.get(name, [0])) for name in _inputs([term])) for term in self.terms
        )
        require_memory(24 * len(frame) * sum(widths), "The formula's columns")
        margins = self.margins() if hierarchy else {}
        reduced = (
            drop_first
            and hierarchy
            and all(
                len(margins.get(term_name(term), [])) == 2**term.degree - 2 for term in self.terms
            )
        )
        with _explained(self.text):
            matrix = self.right.get_model_matrix(
                frame, context=_CONTEXT, ensure_full_rank=reduced, na_action="ignore"
            )
        spec = matrix.model_spec
        categorical = {factor.expr for factor in spec.factor_contrasts}
        groups = {}
        for term in self.terms:
            columns = [_column_name(spec.column_names[i]) for i in spec.term_indices[term]]
            is_factor = term.degree == 1 and term.factors[0].expr in categorical
            groups[term_name(term)] = columns[int(is_factor and drop_first and not reduced) :]
        kept = [column for columns in groups.values() for column in columns]
        require_distinct(kept)
        expanded = DesignFrame(_renamed(matrix, frame.index)[kept])
        expanded.formula_design = Design(self.text, spec, levels, groups)
        return expanded


@dataclass(frozen=True)
class Design:
    """What a formula learnt from its table, in order to make the same columns of new data."""

    text: str
    spec: formulaic.ModelSpec
    levels: dict[str, Any]
    groups: dict[str, list[str]]  # each term's columns

    def complete(self, frame: pd.DataFrame, columns: Sequence[Hashable]) -> pd.DataFrame:
        """A frame with `columns`: this one if it has them, or else the formula applied to it."""
        if all(column in frame.columns for column in columns):
            return frame
        terms = self._terms_behind(columns)
        inputs = {name: self._like_before(column_of(frame, name)) for name in _inputs(terms)}
        with _explained(self.text):
            spec = self.spec.subset(terms)
            matrix = spec.get_model_matrix(pd.DataFrame(inputs), context=_CONTEXT)
        return _renamed(matrix, frame.index)

    def inputs_behind(self, columns: Sequence[Hashable]) -> list[str]:
        return _inputs(self._terms_behind(columns))

    def _terms_behind(self, columns: Sequence[Hashable]) -> list[Term]:
        wanted = set(columns)
        terms = (term for term in self.spec.terms if term.degree > 0)
        return [term for term in terms if wanted.intersection(self.groups[term_name(term)])]

    def _like_before(self, values: pd.Series) -> Any:
        if values.name not in self.levels:
            return numeric_column(values).astype(np.float64)
        levels = self.levels[str(values.name)]
        return pd.Categorical.from_codes(level_codes(values, levels), levels)


class DesignFrame(pd.DataFrame):
    """A formula's columns. A fit to them can predict from the table's own columns."""

    _metadata: ClassVar[list[str]] = ["formula_design"]
    formula_design: Design

    @property
    def _constructor(self) -> type[DesignFrame]:
        return DesignFrame


def term_name(term: Term) -> str:
    return ":".join(factor.expr for factor in term.factors)


def _column_name(name: str) -> str:
    return name.replace("[T.", "[")


def _renamed(matrix: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    names = [_column_name(name) for name in matrix.columns]
    return pd.DataFrame(matrix.to_numpy(np.float64), index, names, copy=False)


def _inputs(terms: Sequence[Term]) -> list[str]:
    """The table's columns that these terms read."""
    names = (name for term in terms for factor in term.factors for name in _variables(factor))
    return list(dict.fromkeys(names))


def _variables(factor: Factor) -> Iterator[str]:
    """A factor's columns. Formulas travel in recorded cases, so only arithmetic is let through."""
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        yield factor.expr
    elif factor.eval_method is Factor.EvalMethod.PYTHON:
        quoted = {f"_{i}_": name for i, name in enumerate(re.findall("`([^`]*)`", factor.expr))}
        aliases = iter(quoted)
        code = re.sub("`[^`]*`", lambda _: next(aliases), factor.expr)
        pending: list[ast.AST] = [ast.parse(code.strip(), mode="eval").body]
        while pending:
            node = pending.pop(0)
            if isinstance(node, ast.Name):
                yield quoted.get(node.id, node.id)
            elif isinstance(node, ast.Call) and _is_listed(node.func):
                pending += [*node.args, *node.keywords]
            elif isinstance(node, _ARITHMETIC + _OPERATORS) and not _hides_code(node):
                pending += ast.iter_child_nodes(node)
            else:
                raise ValueError(
                    f"The formula's term {factor.expr!r} is not allowed. Use columns, arithmetic "
                    f"and {', '.join(_FUNCTIONS)}. Put a name with dots or spaces in backticks."
                )


def _is_listed(function: ast.expr) -> bool:
    name = ast.unparse(function)
    return name in _FUNCTIONS or name.removeprefix("np.") in _NUMPY


def _hides_code(node: ast.AST) -> bool:
    """Backticks inside a string would make formulaic see other code than was checked here."""
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_text and bool(re.search(r"_\d+_", ast.unparse(node)))


def require_inputs(formula: Formula, columns: Sequence[str]) -> None:
    for name in {*formula.inputs, *formula.response_inputs} - set(columns):
        raise unknown_name(name, columns, "the formula")
    reused = set(formula.inputs) & set(formula.response_inputs)
    if reused and len(formula.response_inputs) == 1:
        raise ValueError(f"The formula has its target {listing(reused)} on both sides.")


@contextmanager
def _explained(text: str) -> Iterator[None]:
    """Turn formulaic's complaints into ValueErrors."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except (FormulaicError, DataMismatchWarning, SyntaxError, TypeError) as error:
        reason = str(error).split("\n\n")[0]
        unseen = re.search(r"original dataset\): (\{.*\})", reason)
        reason = f"the fit never saw the levels {unseen[1]}." if unseen else reason
        raise ValueError(f"The formula {text!r} cannot be used: {reason}") from None
