"""The best supports found so far. Engines only propose; a QR fit here decides."""

import math
import threading
from bisect import insort
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from mipbss.solvers import fitting, presolve
from mipbss.solvers.design import column_norms
from mipbss.solvers.fitting import EXACT_FIT, Fit
from mipbss.solvers.problem import Problem
from mipbss.solvers.rules import Terms


class Solution(NamedTuple):
    terms: Terms
    fit: Fit


class Goal(Protocol):
    """What the native search looks for: an Incumbent, or several sizes at once."""

    problem: Problem
    # cutoffs[size, rank] is what a support must beat to matter, if it has at least that many terms
    # and that rank (or the table's last). It never rises along an axis. A change is a new array.
    cutoffs: np.ndarray
    cutoff: float  # the largest of them
    solutions: list[Solution]

    @property
    def objective(self) -> float: ...

    def offer(self, terms: Iterable[int]) -> bool: ...


class Incumbent:
    """The `n_best` best supports that were offered, best first. Threads may share it.

    An engine has proved them once it has offered every admissible support (or one that it
    completes to) whose objective is below `cutoff`.
    """

    def __init__(self, problem: Problem):
        self.problem = problem
        self.solutions: list[Solution] = []
        self._set_cutoff(math.inf)
        self._held: set[Terms] = set()
        self._lock = threading.Lock()

    @property
    def objective(self) -> float:
        return self.solutions[0].fit.objective if self.solutions else math.inf

    def offer(self, terms: Iterable[int]) -> bool:
        """Keep this support, tidied, if it is admissible and among the best. Say if it was kept."""
        problem, support = self.problem, frozenset(terms)
        if support in self._held or not problem.rules.admits(support, problem.k):
            return False
        solution = Solution(support, problem.fit(support))
        if not self._makes_the_list(solution):
            return False
        if problem.rules.candidates is None:
            solution = _completed(problem, solution)
        with self._lock:
            if solution.terms in self._held or not self._makes_the_list(solution):
                return False
            self._insert(solution)
        return True

    def final(self) -> list[Solution]:
        """The solutions to report: with the first of identical columns, and no idle terms."""
        problem = self.problem
        if problem.n_best > 1 or problem.rules.candidates is not None:
            return sorted(self.solutions, key=_rank_with_ties)
        best = self.solutions[0]
        if best.fit.exact:
            best = _without_idle_terms(problem, best)
        return [with_first_copies(problem, best)]

    def _makes_the_list(self, solution: Solution) -> bool:
        full = len(self.solutions) == self.problem.n_best
        return not full or solution.fit.objective < self.solutions[-1].fit.objective

    def _insert(self, solution: Solution) -> None:
        solutions = self.solutions.copy()  # Readers see the old list or the new one, whole.
        insort(solutions, solution, key=lambda s: s.fit.objective)
        self._held.add(solution.terms)
        if len(solutions) > self.problem.n_best:
            self._held.remove(solutions.pop().terms)
        self.solutions = solutions
        if len(solutions) == self.problem.n_best:
            self._set_cutoff(cutoff_below(solutions[-1].fit.objective, self.problem.gap))

    def _set_cutoff(self, cutoff: float) -> None:
        self.cutoff = cutoff
        self.cutoffs = np.full((self.problem.k + 1, 1), cutoff)


def cutoff_below(objective: float, gap: float) -> float:
    """What a support must get under to matter beside this objective. Nothing beats an exact fit."""
    # A hundredth of the gap is held back, so that the reported gap is within it after rounding.
    return -math.inf if objective <= EXACT_FIT else objective * (1 - 0.99 * gap)


def _rank_with_ties(solution: Solution) -> tuple[float, list[int]]:
    objective = 0.0 if solution.fit.exact else float(f"{solution.fit.objective:.13e}")
    return objective, sorted(solution.terms)


def _completed(problem: Problem, solution: Solution) -> Solution:
    """Drop the terms that add no rank, and add terms until no further one can help."""
    while True:
        solution = without_redundant_terms(problem, solution)
        if solution.fit.exact and problem.n_best == 1:
            return solution
        larger = _best_extension(problem, solution)
        if larger is None:
            return solution
        solution = larger


def without_redundant_terms(problem: Problem, solution: Solution) -> Solution:
    # A factor with one level has no columns, and is as redundant as a constant one.
    while solution.fit.rank < sum(len(problem.terms[t]) or 1 for t in solution.terms):
        used = set(solution.fit.columns.tolist())
        unused = {t for t in solution.terms if used.isdisjoint(problem.terms[t])}
        if unused := unused - problem.rules.include - problem.rules.needed:
            solution = Solution(solution.terms - unused, solution.fit)
            continue
        removals = _removals(problem, solution, solution.terms)
        smaller = (s for s in removals if s.fit.rank >= solution.fit.rank)
        if (found := next(smaller, None)) is None:
            break
        solution = found
    return solution


def _without_idle_terms(problem: Problem, solution: Solution) -> Solution:
    """Drop the terms that an exact fit can do without: all at once, if it stays exact."""
    while idle := _maybe_idle(problem, solution) - problem.rules.include:
        rest = problem.rules.closure(solution.terms - idle)
        at_once = [Solution(rest, problem.fit(rest))] if rest < solution.terms else []
        smaller = chain(at_once, _removals(problem, solution, idle))
        if (found := next((s for s in smaller if s.fit.exact), None)) is None:
            break
        solution = found
    return solution


def _maybe_idle(problem: Problem, solution: Solution) -> Terms:
    fitted = solution.fit
    if not 0 < fitted.rank == len(problem.columns_of(solution.terms)):
        return solution.terms
    costs = fitting.drop_costs(problem.design, fitted)
    vital = set(fitted.columns[costs > 4 * EXACT_FIT].tolist())
    return frozenset(t for t in solution.terms if vital.isdisjoint(problem.terms[t]))


def _removals(problem: Problem, solution: Solution, among: Terms) -> Iterable[Solution]:
    """The admissible supports left by removing one term with all that require it, last first."""
    rules = problem.rules
    for term in sorted(among - rules.include, reverse=True):
        rest = frozenset(
            t for t in solution.terms if t != term and term not in rules.needs.get(t, ())
        )
        yield Solution(rest, problem.fit(rest))


def _best_extension(problem: Problem, solution: Solution) -> Solution | None:
    """A larger admissible support of higher rank, by the term whose best column gains the most."""
    rules = problem.rules
    terms = rules.addable(solution.terms, problem.free_terms, problem.k)
    columns = problem.columns_of(terms)
    if len(columns) == 0:
        return None
    design = problem.design
    table = fitting.project_out(design, solution.fit.columns, columns)
    distances = np.hypot(column_norms(table[:, :-1]), np.sqrt(design.penalty[columns]))
    new = np.flatnonzero(distances > design.noise[columns])
    gains = np.abs(table[:, -1] @ table[:, new]) / distances[new]
    owners = np.repeat(terms, [len(problem.terms[t]) for t in terms])
    for term in dict.fromkeys(owners[new[np.argsort(-gains, kind="stable")]].tolist()):
        larger = rules.closure(solution.terms | {term})
        fitted = problem.fit(larger)
        if fitted.rank > solution.fit.rank:
            return Solution(larger, fitted)
    return None


def with_first_copies(problem: Problem, solution: Solution) -> Solution:
    """Replace each column by an earlier copy, where the rules allow and the fit is as good."""
    families: dict[int, list[int]] = {}
    for first, later, _ in presolve.copies(problem):
        families.setdefault(first, [first]).append(later)
    for family in families.values():
        for position, later in enumerate(family):
            for earlier in family[:position]:
                if later not in solution.terms or earlier in solution.terms:
                    continue
                swapped = solution.terms - {later} | {earlier}
                if problem.rules.admits(swapped, problem.k):
                    fitted = problem.fit(swapped)
                    if fitted.exact or fitted.objective <= solution.fit.objective * (1 + 1e-12):
                        solution = Solution(swapped, fitted)
    return solution
