"""The criteria that choose a size. n counts the rows, and p the rank with the intercept."""

import math

import numpy as np
from scipy.special import gammaln

from mipbss import checks
from mipbss.solvers.fitting import EXACT_FIT
from mipbss.solvers.goals import Scoring
from mipbss.solvers.problem import Problem

CRITERIA = ("bic", "aic", "aicc", "ebic", "cp", "adjr2")


def scoring(criterion: str, problem: Problem) -> Scoring:
    """The criterion as a score to minimise: its own value, but minus the adjusted R2."""
    checks.one_of(criterion, "criterion", CRITERIA)
    design = problem.design
    if design.ridge:
        raise ValueError(
            "The criteria assume a least-squares fit, so they do not apply with a ridge. "
            "Choose k by cross-validation, with mipbss.BestSubsetCV."
        )
    n = design.n_rows
    most_rank = sum(sorted(map(len, problem.terms), reverse=True)[: problem.k])
    p = np.arange(min(most_rank, n) + 1.0) + design.fit_intercept
    sizes = np.arange(problem.k + 1.0)[:, None]
    # A model with no residual degrees of freedom fits anything, so it has no score.
    spare = n - p - (criterion == "aicc")
    divisor = np.maximum(spare, 1)
    if criterion == "cp":
        offset, slope = 2 * p - n, np.full(len(p), 1 / _full_variance(problem))
    elif criterion == "adjr2":
        offset, slope = np.full(len(p), -1.0), (n - design.fit_intercept) / divisor
    else:
        offset = n * math.log((design.null_objective or 1.0) / n) + p * _price(criterion, n)
        slope = np.full(len(p), float(n))
        if criterion == "aicc":
            offset = offset + 2 * p * (p + 1) / divisor
        elif criterion == "ebic":
            d = len(problem.terms)
            offset = offset + 2 * (gammaln(d + 1) - gammaln(sizes + 1) - gammaln(d - sizes + 1))
    offset = np.where(spare > 0, offset + 0 * sizes, np.inf)
    return Scoring(offset, slope, logarithmic=criterion not in ("cp", "adjr2"))


def shown_value(criterion: str, score: float) -> float:
    """The criterion's usual value for a score. NaN where it is not defined."""
    return math.nan if math.isinf(score) else -score if criterion == "adjr2" else score


def _price(criterion: str, n: int) -> float:
    return 2.0 if criterion in ("aic", "aicc") else math.log(n)


def _full_variance(problem: Problem) -> float:
    """The residual variance of the fit on every term that is not excluded, on the unit scale."""
    full = problem.fit(problem.usable_terms)
    spare = problem.design.n_rows - full.rank - problem.design.fit_intercept
    if spare <= 0:
        raise ValueError(
            "Cp takes the noise variance from the fit on all columns, which has no residual "
            f"degrees of freedom here ({problem.design.n_rows} rows, rank {full.rank}). "
            'Use "ebic", "bic" or cross-validation.'
        )
    return max(full.objective, EXACT_FIT) / spare
