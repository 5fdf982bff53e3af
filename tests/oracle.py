"""Brute force by the definitions, with numpy.linalg.svd. It shares no code with the product."""

from itertools import combinations

import numpy as np


class Oracle:
    """Every admissible support of a small problem. Terms go by position or group name."""

    def __init__(
        self, X, y, *, ridge=0.0, fit_intercept=True, sample_weight=None, include=(), exclude=(),
        groups=None, at_most_one=(), requires=None, candidates=None,
    ):  # fmt: skip
        # Extended precision for the centring, which is where large offsets lose digits.
        table = np.column_stack([X, y]).astype(np.longdouble)
        weights = np.ones(len(table)) if sample_weight is None else np.asarray(sample_weight, float)
        root = np.sqrt(weights)[:, None]
        raw_norms = np.linalg.norm(table * root, axis=0)
        for _ in range(2 if fit_intercept else 0):
            table = table - weights @ table / weights.sum()
        table = (table * root).astype(float)
        self.y, self.null = table[:, -1], float(table[:, -1] @ table[:, -1])
        rounding = 16 * np.finfo(float).eps * raw_norms[:-1].astype(float)
        self.constant = np.linalg.norm(table[:, :-1], axis=0) <= rounding
        d = table.shape[1] - 1
        columns = np.vstack([table[:, :-1], np.sqrt(ridge) * np.eye(d)]) * ~self.constant
        norms = np.where(self.constant, 1, np.linalg.norm(columns, axis=0))
        self.X, self.y = columns / norms, np.append(self.y, np.zeros(d))
        self.noise = np.maximum(1e-11, rounding / norms)
        grouped = {c for members in (groups or {}).values() for c in members}
        self.terms = {j: [j] for j in range(d) if j not in grouped} | dict(groups or {})
        self.include, self.exclude = set(include), set(exclude)
        self.at_most_one, self.requires = at_most_one, requires or {}
        self.candidates = None if candidates is None else {frozenset(c) for c in candidates}
        self._fits = {}

    def fit(self, terms):
        """(objective, rank, condition number) of a support."""
        terms = frozenset(terms)
        if terms not in self._fits:
            columns = [c for t in terms for c in self.terms[t] if not self.constant[c]]
            if not columns:
                return self.null, 0, 1.0
            U, sizes, _ = np.linalg.svd(self.X[:, columns] / self.noise[columns], False)
            rank = int((sizes > 1).sum())
            residual = self.y - U[:, :rank] @ (U[:, :rank].T @ self.y)
            # A dependency that holds only to the data's rounding blurs the span by its remainder.
            blur = sizes[rank:].sum() * self.noise[columns].max() / np.finfo(float).eps / 10
            self._fits[terms] = float(residual @ residual), rank, sizes[0] / sizes[rank - 1] + blur
        return self._fits[terms]

    def admits(self, terms):
        terms = frozenset(terms)
        return (
            self.include <= terms
            and not self.exclude & terms
            and all(len(terms & set(family)) <= 1 for family in self.at_most_one)
            and all(set(self.requires.get(term, ())) <= terms for term in terms)
            and (self.candidates is None or terms in self.candidates)
        )

    def admissible(self, k):
        sizes = range(min(k, len(self.terms)) + 1)
        subsets = (frozenset(c) for size in sizes for c in combinations(self.terms, size))
        return [terms for terms in subsets if self.admits(terms)]

    def best(self, k):
        """The least objective, or None if no support is admissible."""
        return min((self.fit(terms)[0] for terms in self.admissible(k)), default=None)

    def ranked(self, k):
        """(objective, support) of each support with no idle term that no other term can help."""
        supports = self.admissible(k)
        if self.candidates is None:
            rank = {terms: self.fit(terms)[1] for terms in supports}
            supports = [
                s
                for s in supports
                if not any(t < s and rank[t] >= rank[s] for t in supports)
                and not any(t > s and rank[t] > rank[s] for t in supports)
            ]
        return sorted(((self.fit(s)[0], s) for s in supports), key=lambda pair: pair[0])

    def slack(self, objective, *supports):
        """How far rounding, and the default gap, may move an objective of these supports."""
        condition = max((self.fit(terms)[2] for terms in supports), default=1.0)
        error = 100 * np.finfo(float).eps * condition * np.sqrt(self.null)
        return 2e-9 * objective + 2 * error * np.sqrt(objective) + error**2 + 1e-24 * self.null


def assert_matches_oracle(result, X, y, k, n_best=1, **options):
    """Check a result's supports, objectives and bound against brute force, whatever its status."""
    oracle = Oracle(X, y, **options)
    if n_best == 1:
        ranked = [min(((oracle.fit(s)[0], s) for s in oracle.admissible(k)), key=lambda p: p[0])]
    else:
        ranked = oracle.ranked(k)[:n_best]
    found = result.alternatives
    assert len({frozenset(r.names) for r in found}) == len(found)
    for r in found:
        assert len(r.names) <= k
        assert oracle.admits(r.names)
        objective = oracle.fit(r.names)[0]
        assert abs(r.objective - objective) <= oracle.slack(objective, r.names)
    best, support = ranked[0]
    assert result.lower_bound <= best + oracle.slack(best, support, result.names)
    if result.status == "optimal":
        assert len(found) == len(ranked)
        for r, (objective, support) in zip(found, ranked, strict=True):
            assert r.objective <= objective + oracle.slack(objective, support, r.names), support
