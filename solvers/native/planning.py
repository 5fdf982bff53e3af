"""Turning a subtree into a running search, on a kept factorisation where there is one."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from mipbss.solvers.incumbent import Goal
from mipbss.solvers.native.contest import TRIAL_SECONDS, Contest
from mipbss.solvers.native.methods import METHODS, prepare
from mipbss.solvers.native.obstacles import split_at
from mipbss.solvers.native.search import Search
from mipbss.solvers.native.subproblem import Subproblem, factor_subtree
from mipbss.solvers.native.subtree import Base, Subtree

_FEW_SUBSETS = 1e6  # so few that a scan is quicker than any set-up
_KEPT_BYTES = 2**28
_MOST_KEPT = 64


class Planner:
    """Opens subtrees for one goal. Threads may share it.

    `only` names a bound to use wherever it applies, instead of finding the best.
    """

    def __init__(self, goal: Goal, stopped: Callable[[], bool], only: str | None = None):
        self.goal = goal
        self._stopped = stopped
        self._only = only
        self._first: Contest | None = None
        self._contests: OrderedDict[tuple[object, ...], Contest] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def first_method(self) -> str:
        """The method that leads on the first subproblem that was searched."""
        leader = self._first and self._first.leader
        return leader.base.method if leader else ""

    def open(self, subtree: Subtree) -> Search | list[Subtree]:
        """A search of this subtree, or the parts to take up instead (none, if it is settled)."""
        if subtree.bound >= self.goal.cutoff:
            return []
        contest = None if subtree.base is None else self._contest_for(subtree.base)
        if contest is not None and (leader := contest.leader) is not None:
            return Search(self.goal, leader, subtree, contest.charge)
        sub = factor_subtree(self.goal, subtree.included, subtree.free)
        if sub is None:
            return []
        if sub.size == 1 and sub.singles == len(sub.widths):
            self._try_singles(sub)
            return []
        return self._start(sub, subtree._replace(included=sub.included, free=sub.term_ids))

    def _start(self, sub: Subproblem, subtree: Subtree) -> Search | list[Subtree]:
        contest = self._new_contest(sub, self._methods_for(sub))
        first = contest.leader
        assert first is not None
        search = Search(self.goal, first, subtree, contest.charge)
        if not contest.is_walkover:
            trial = max(TRIAL_SECONDS, 0.1 * METHODS[first.base.method].seconds(sub))
            search.spend(trial if contest.obstacle.parts > 30 else 0.4 * trial)
            if not search.finished:
                contest.review()
        subtree = subtree._replace(bound=max(subtree.bound, contest.bound))
        if contest.leader is None:
            return split_at(contest.obstacle, sub, subtree)
        if contest.leader is not first or contest.bound:
            search = Search(self.goal, contest.leader, subtree, contest.charge)
        self._first = self._first or contest
        self._keep(first.base, contest)
        return search

    def _contest_for(self, base: Base) -> Contest | None:
        with self._lock:
            if (key := base[:2]) in self._contests:
                self._contests.move_to_end(key)
                return self._contests[key]
        sub = factor_subtree(self.goal, base.included, np.array(base.free, dtype=np.intp))
        if sub is None:
            return None
        names = sorted(self._methods_for(sub), key=lambda name: name != base.method)
        return self._keep(base, self._new_contest(sub, names))

    def _new_contest(self, sub: Subproblem, names: list[str]) -> Contest:
        """The first method that can be set up starts. Superset or dominance always can."""
        while (first := prepare(self.goal, sub, names.pop(0))) is None:
            pass
        return Contest(self.goal, first, [] if self._only else names, self._stopped)

    def _methods_for(self, sub: Subproblem) -> list[str]:
        names = [name for name, method in METHODS.items() if method.applies(sub)]
        if self._only == "superset" or "dominance" not in names:
            return ["superset"]
        if self._only is not None:
            return [*(name for name in names[::-1] if name.startswith(self._only)), "dominance"]
        if sub.size <= 8 and math.comb(sub.count, min(sub.size, sub.count // 2)) <= _FEW_SUBSETS:
            return ["dominance"]
        return sorted(names, key=lambda name: METHODS[name].seconds(sub))

    def _try_singles(self, sub: Subproblem) -> None:
        """With one place left, no Gram matrix is needed."""
        objectives = (sub.target @ sub.target - 4 * sub.allowance(1) - sub.cross**2) * sub.unit
        for place in np.flatnonzero(objectives[: sub.count] < self.goal.cutoff):
            if objectives[place] < self.goal.cutoff:
                self.goal.offer(sub.included | {int(sub.term_ids[place])})

    def _keep(self, base: Base, contest: Contest) -> Contest:
        with self._lock:
            contests = self._contests
            contests[base[:2]] = contest
            while len(contests) > _MOST_KEPT or (
                len(contests) > 2
                and sum(16 * kept.sub.count**2 for kept in contests.values()) > _KEPT_BYTES
            ):
                contests.popitem(last=False)
        return contest
