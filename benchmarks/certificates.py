"""The speed of the certificates and of the comparison with the Lasso, beside their targets.

Run `python -m benchmarks.certificates`. Each call is made once beforehand on a small input, so
imports and compilation are not timed.
"""

import math
from functools import partial

import numpy as np

import mipbss
from benchmarks.timing import report_seconds, timed

CORRELATIONS = (0.0, 0.5, 0.9)


def design(n: int, d: int, s: int, correlation: float) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Gaussian rows with correlation ** |i - j|, and y from s evenly spaced columns."""
    rng = np.random.default_rng(0)
    lags = np.abs(np.subtract.outer(range(d), range(d)))
    X = rng.standard_normal((n, d)) @ np.linalg.cholesky(correlation**lags).T
    support = np.linspace(0, d - 1, s).astype(int).tolist()
    return X, X[:, support].sum(axis=1) + 0.5 * rng.standard_normal(n), support


def warm_up() -> None:
    X, y, support = design(30, 60, 4, 0.0)
    mipbss.separability(X, support)
    mipbss.rip(X, 3)
    mipbss.compare(X, y, 3)
    mipbss.lasso(X, y, alpha=0.1)


def separability() -> None:
    for n, d, s, target in ((500, 60, 11, 2), (500, 60, 40, None), (200, 500, 5, None)):
        for correlation in CORRELATIONS:
            X, _, support = design(n, d, s, correlation)
            seconds, found = timed(mipbss.separability, X, support, time_limit=20)
            case = f"separability, {n} x {d}, s = {s}, correlation {correlation}"
            report_seconds(
                case, seconds, target, f"{found}, of {math.comb(d, s):.0e} supports", found.exact
            )


def restricted_eigenvalue() -> None:
    for s, gap, target in ((2, 0.01, 10), (3, 0.01, 10), (4, 0.01, 10), (4, 1e-6, None)):
        for correlation in CORRELATIONS:
            X, _, support = design(100, 200, s, correlation)
            seconds, found = timed(mipbss.restricted_eigenvalue, X, support, gap=gap)
            case = f"gamma to {gap:g}, 100 x 200, s = {s}, correlation {correlation}"
            report_seconds(case, seconds, target, found, found.lower >= 0.99 * found.upper)


def comparison() -> None:
    for k in (3, 5):
        X, y, _ = design(200, 500, k, 0.5)
        seconds, found = timed(mipbss.compare, X, y, k, time_limit=20)
        solve = found.exact.seconds
        report_seconds(
            f"compare beyond its solve, 200 x 500, k = {k}",
            seconds - solve,
            1,
            f"solve {solve:.3f} s",
        )
    for name, lasso in (
        ("lasso, alpha = 0.02", partial(mipbss.lasso, alpha=0.02)),
        ("lasso, radius = 6", partial(mipbss.lasso, radius=6)),
        ("lasso_of_size, k = 100", partial(mipbss.lasso_of_size, k=100)),
    ):
        seconds, fit = timed(lasso, X, y)
        report_seconds(f"{name}, 200 x 500", seconds, None, f"{len(fit.support)} columns")


def certification() -> None:
    for name, k in (("hitters", 6), ("diabetes64", 6), ("meatspec", 4)):
        data = mipbss.instances.load(name)
        seconds, found = timed(mipbss.certify, data.X, data.y, k=k)
        solve = found.best.seconds
        detail = f"solve {solve:.3f} s, r = {found.separability}"
        report_seconds(f"certify beyond its solve, {name}, k = {k}", seconds - solve, 5, detail)


if __name__ == "__main__":
    warm_up()
    separability()
    restricted_eigenvalue()
    comparison()
    certification()
