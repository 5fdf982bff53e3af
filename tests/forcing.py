"""Running one engine or bound by itself, and without the help of a good first support."""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import mipbss
from mipbss.solvers import native
from mipbss.solvers.local_search import LocalSearch

BOUNDS = ("superset", "perspective", "dominance")
ENGINES = ("auto", "enumerate", "highs-bigm", "highs-sos", "highs")


def solve_by(way, X, y, k, *, unaided=False, function=mipbss.solve, **options):
    """`way` is a solver or a bound. Unaided, the search must also find the optimum itself."""
    with ExitStack() as stack:
        if way in BOUNDS:
            stack.enter_context(patch.object(native, "run", partial(native.run, only=way)))
        if unaided:
            stack.enter_context(patch.object(LocalSearch, "start", _bare_start))
            stack.enter_context(patch.object(LocalSearch, "restart", lambda *_: None))
        return function(X, y, k, solver="native" if way in BOUNDS else way, **options)


def _bare_start(self, incumbent, stopped, seed):
    """The last terms that fit: as a rule a poor support."""
    problem = incumbent.problem
    for term in reversed(problem.free_terms):
        if problem.rules.admits(larger := problem.rules.closure(seed | {term}), problem.k):
            seed = larger
    incumbent.offer(seed)
