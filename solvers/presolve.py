"""Leaving out the terms that no best support needs. Terms keep their numbers."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from mipbss.solvers.design import EPS, Design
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
    design = problem.design
    column_of = {
        term: columns[0]
        for term, columns in enumerate(problem.terms)
        if len(columns) == 1 and term not in problem.rules.exclude
    }
    term_of = {column: term for term, column in column_of.items()}
    pairs = []
    for cluster in _clusters(design):
        firsts: list[int] = []
        for term in sorted(term_of[c] for c in cluster if c in term_of):
            for first in firsts:
                distance = _copy_distance(design, column_of[first], column_of[term])
                if distance is not None:
                    pairs.append((first, term, distance))
                    break
            else:
                firsts.append(term)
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
    runs = np.split(order, np.flatnonzero(~close) + 1)
    return [run[~design.constant[run]].tolist() for run in runs if len(run) > 1]


@lru_cache(maxsize=16)
def _direction(rows: int) -> np.ndarray:
    direction = np.sin(np.arange(1, rows + 1) ** 2.0)
    return direction / np.linalg.norm(direction)


def _copy_distance(design: Design, first: int, second: int) -> float | None:
    a, b = design.matrix[:, first], design.matrix[:, second]
    distance = float(np.linalg.norm(a - np.sign(a @ b) * b))
    tolerance = min(max(design.noise[first], design.noise[second]), _LOOSEST_COPY)
    return distance if distance <= tolerance else None
