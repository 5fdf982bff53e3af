"""OKRidge, abess or a prototype on one problem: see __init__.py."""

import sys
import time
from importlib import import_module

import numpy as np


def objective_of(X, y, support, ridge):
    stacked = np.vstack([X[:, support], np.sqrt(ridge) * np.eye(len(support))])
    padded = np.append(y, np.zeros(len(support)))
    residual = padded - stacked @ np.linalg.lstsq(stacked, padded, rcond=None)[0]
    return residual @ residual


def okridge(X, y, k, ridge):
    from okridge.node import Node
    from okridge.tree import BNBTree

    Node.lower_solve = Node.lower_solve_fast  # 0.1.1 calls it by this name when d > n
    start = time.process_time()
    tree = BNBTree(X, y, lambda2=ridge, max_memory_GB=8)
    coef = tree.solve(k, gap_tol=1e-6)[1]
    return time.process_time() - start, objective_of(X, y, np.flatnonzero(coef), ridge)


def abess(X, y, k, ridge):
    from abess import LinearRegression

    X = X[:, np.ptp(X, axis=0) > 0]  # It refuses constant columns.
    start = time.process_time()
    coef = LinearRegression(support_size=[k], fit_intercept=False).fit(X, y).coef_
    return time.process_time() - start, objective_of(X, y, np.flatnonzero(coef), ridge)


def sketch(X, y, k, ridge, method, folder):
    """The best of up to three runs, as for mipbss. A path's objective is not compared."""
    sys.path.insert(0, folder)
    prototypes = import_module("run")
    prototypes.warm_up()
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.process_time()
        objective = prototypes.solve(X, y, k or "all", ridge, method)
        times.append(time.process_time() - start)
    return min(times), objective if k else np.nan


def main(name, path, n, d, k, ridge, method, folder):
    table = np.fromfile(path).reshape(int(d) + 1, int(n)).T
    problem = np.ascontiguousarray(table[:, :-1]), table[:, -1].copy(), int(k), float(ridge)
    if name == "sketch":
        print(*sketch(*problem, method, folder))
    else:
        print(*{"OKRidge": okridge, "abess": abess}[name](*problem))


if __name__ == "__main__":
    main(*sys.argv[1:])
