"""Solving every size up to k. Sizes lend each other supports and bounds, and may share one tree."""

import math
from dataclasses import replace
from itertools import pairwise

from mipbss.solvers import engines
from mipbss.solvers.control import Control, Outcome, Status
from mipbss.solvers.engines import Verdict
from mipbss.solvers.goals import Ladder
from mipbss.solvers.incumbent import Incumbent
from mipbss.solvers.local_search import LocalSearch
from mipbss.solvers.presolve import presolve
from mipbss.solvers.problem import Problem, Shared

_WORTH_SHARING_NODES = 3000
_SLOW_GROWTH = 2.5  # nodes from one size to the next; above this, the largest size is all the work
_SIZES_PER_TREE_IF_TIMED = 6  # a shared tree proves none of its sizes until it ends


def solve_sizes(problem: Problem, solver: str, control: Control) -> list[tuple[Incumbent, Verdict]]:
    """An incumbent and its verdict for each size that the rules allow, smallest first."""
    problem = replace(problem, shared=Shared(problem.k, {}))
    with control.attached_to(problem, every_size=True), control.blas_for(problem):
        return _solve_all(problem, solver, control)


def _solve_all(problem: Problem, solver: str, control: Control) -> list[tuple[Incumbent, Verdict]]:
    local_search = LocalSearch(problem)
    incumbents = _first_supports(problem, local_search, control)
    verdicts: dict[int, Verdict] = {}
    # Sizes are hardest in the middle, so work inwards from whichever end has been cheaper.
    waiting = list(incumbents)
    efforts: dict[bool, list[Verdict]] = {True: [], False: []}
    while waiting and not control.stopped:
        upwards = not _may_start_from_the_top(problem) or _nodes(efforts[True]) <= _nodes(
            efforts[False]
        )
        count = _sizes_to_share(efforts[upwards], control)
        if control.checkpoint is not None:  # A saved tree goes on with the sizes that it had.
            nearest = waiting[0 if upwards else -1].problem.k
            count = control.checkpoint.sizes_sharing(nearest) or count
        batch = waiting[:count] if upwards else waiting[-count:]
        waiting = waiting[count:] if upwards else waiting[:-count]
        for incumbent, verdict in zip(batch, _prove(batch, solver, control), strict=True):
            verdicts[incumbent.problem.k] = verdict
        efforts[upwards].append(verdict)
        if waiting and upwards and problem.rules.candidates is None:
            local_search.start(waiting[0], lambda: control.stopped, batch[-1].solutions[0].terms)
    return _with_shared_bounds(incumbents, verdicts, solver, control)


def _first_supports(
    problem: Problem, local_search: LocalSearch, control: Control
) -> list[Incumbent]:
    """A good support for every size: each grows from the one before, then shrinks from the next."""
    rules = problem.rules
    incumbents: list[Incumbent] = []
    for size in range(len(rules.include), problem.k + 1):
        sized = problem.of_size(size)
        incumbent = control.new_incumbent(presolve(sized) if rules.link_terms else sized)
        if rules.candidates is None:
            seed = incumbents[-1].solutions[0].terms if incumbents else rules.include
            local_search.start(incumbent, lambda: control.stopped, seed)
        else:
            engines.prove(incumbent, "enumerate", replace(control, progress=None, history=[]))
        if incumbent.solutions:
            incumbents.append(incumbent)
    if rules.candidates is None:
        for smaller, larger in zip(incumbents[-2::-1], incumbents[::-1], strict=False):
            if control.stopped:
                break
            local_search.shrink(smaller, lambda: control.stopped, larger.solutions[0].terms)
    return incumbents


def _may_start_from_the_top(problem: Problem) -> bool:
    free = len(problem.free_terms)
    return free < 2 * (problem.k - len(problem.rules.include)) and free <= problem.design.n_rows


def _nodes(verdicts: list[Verdict]) -> int:
    return verdicts[-1].nodes if verdicts else 0


def _sizes_to_share(done: list[Verdict], control: Control) -> int:
    """How many sizes the next tree should serve. Only the superset bound is the same for all."""
    if len(done) < 3 or done[-1].method != "superset" or done[-1].nodes < _WORTH_SHARING_NODES:
        return 1
    if done[-1].nodes > _SLOW_GROWTH**2 * done[-3].nodes:
        return 1
    return 10**9 if control.time_limit is None else _SIZES_PER_TREE_IF_TIMED


def _prove(batch: list[Incumbent], solver: str, control: Control) -> list[Verdict]:
    if len(batch) == 1:
        return [engines.prove(batch[0], solver, control)]
    from mipbss.solvers import native

    ladder = Ladder(batch)
    outcome = native.run(ladder.problem, ladder, control, only="superset")
    return [engines.judge(incumbent, outcome, control) for incumbent in batch]


def _with_shared_bounds(
    incumbents: list[Incumbent], verdicts: dict[int, Verdict], solver: str, control: Control
) -> list[tuple[Incumbent, Verdict]]:
    """Pass supports up and bounds down. Valid: whatever fits in one size fits in the next."""
    for smaller, larger in pairwise(incumbents):
        if smaller.objective < larger.objective:
            larger.offer(smaller.solutions[0].terms)
    judged, floor = [], engines.quick_bound(incumbents[-1].problem) if control.stopped else 0.0
    for incumbent in reversed(incumbents):
        verdict = verdicts.get(incumbent.problem.k)
        if verdict is None or verdict.status in (Status.TIME_LIMIT, Status.INTERRUPTED):
            known = verdict or Verdict(Status.TIME_LIMIT, 0.0, 0, engines.name_of(solver))
            bound = (
                math.inf if engines.is_only_support(incumbent) else max(known.lower_bound, floor)
            )
            verdict = engines.judge(incumbent, Outcome(bound, known.nodes, known.solver), control)
        floor = max(floor, min(verdict.lower_bound, incumbent.objective))
        judged.append((incumbent, verdict))
    return judged[::-1]
