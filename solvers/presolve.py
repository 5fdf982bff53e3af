"""Leaving out the terms that no best support needs. Terms keep their numbers."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from mipbss.solvers.design import EPS, Design, column_norms
from mipbss.solvers.problem import Problem

_SAME_TO_ROUNDING = 64 * EPS
_LOOSEST_COPY = 1e-7


def presolve(problem: Problem) -> Problem:
    """The same problem, with constant, barred and duplicate terms excluded."""
    rules = problem.rules
    if rules.candidates is not None:
        return problem
    free = problem.free_terms
    useless = set(free).difference(rules.addable(rules.include, free, problem.k))
    constant = problem.design.constant
    if constant.any():
        useless.update(
            t for t in free if t not in rules.needed and constant[list(problem.terms[t])].all()
        )
    if problem.n_best == 1 and not problem.design.ridge:
        useless.update(_replaceable_copies(problem))
    if not useless:
        return problem
    return replace(problem, rules=replace(rules, exclude=rules.exclude | useless))


def copies(problem: Problem) -> list[tuple[int, int, float]]:
    """(earlier term, later term, distance) for single columns that are equal but for their units.

    In a family of copies, each is paired with the first only.
    """
    design, excluded = problem.design, problem.rules.exclude
    if not (clusters := _clusters(design)):
        return []
    term_of = {
        columns[0]: term
        for term, columns in enumerate(problem.terms)
        if len(columns) == 1 and term not in excluded
    }
    pairs: list[tuple[int, int, float]] = []
    for cluster in clusters:
        columns = sorted((c for c in cluster if c in term_of), key=term_of.__getitem__)
        while len(columns) > 1:
            first, *later = columns
            a, others = design.matrix[:, first], design.matrix[:, later]
            distances = column_norms(others * np.sign(a @ others) - a[:, None]).tolist()
            columns = []
            for column, distance in zip(later, distances, strict=True):
                if distance <= min(max(design.noise[first], design.noise[column]), _LOOSEST_COPY):
                    pairs.append((term_of[first], term_of[column], distance))
                else:
                    columns.append(column)
    return pairs


def _replaceable_copies(problem: Problem) -> list[int]:
    """Valid: the earlier copy can stand in for the later one in any support, with the same fit."""
    rules = problem.rules
    return [
        later
        for first, later, distance in copies(problem)
        if distance <= _SAME_TO_ROUNDING
        and later not in rules.include
        and later not in rules.needed
        and (first in rules.include or not (first in rules.requires or first in rules.rivals))
    ]


def _clusters(design: Design) -> list[list[int]]:
    """Runs of columns whose projections on one fixed direction agree, as those of copies must."""
    keys = np.abs(_direction(len(design.target)) @ design.matrix)
    order = keys.argsort()
    keys, slack = keys[order], np.minimum(design.noise[order], _LOOSEST_COPY)
    close = keys[1:] - keys[:-1] <= slack[1:] + slack[:-1]
    if not close.any():
        return []
    edges = np.flatnonzero(np.diff(close, prepend=False, append=False)).reshape(-1, 2)
    runs = (order[start : stop + 1] for start, stop in edges)
    return [run[~design.constant[run]].tolist() for run in runs]


@lru_cache(maxsize=16)
def _direction(rows: int) -> np.ndarray:
    direction = np.sin(np.arange(1, rows + 1) ** 2.0)
    return direction / np.linalg.norm(direction)
