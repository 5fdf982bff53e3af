"""Finding the best method for a subproblem, from the subproblem itself.

Each bound beats the others a hundredfold on its own ground. So the method that is cheapest to set
up starts, and that finishes most problems. Otherwise each method samples its own tree for an
estimate of its time, and a dearer one is set up only while that could still pay. Estimates can be
far too low, so they are reviewed, with more care each time, as the search goes on.

Times here are counted work, not the clock, so that a busy machine makes the same choices.
"""

import itertools
import math
import threading
from collections.abc import Callable, Iterator

from mipbss.solvers.incumbent import Goal
from mipbss.solvers.native.methods import METHODS, Prepared, prepare
from mipbss.solvers.native.obstacles import find_obstacle
from mipbss.solvers.native.search import Search
from mipbss.solvers.native.subtree import Subtree

TRIAL_SECONDS = 1e-3
_FIRST_PROBES = 16
_SAMPLING_SHARE = 0.04  # of the time at stake
_CLOSE = 12.0  # sampling errs low, so a method this much worse than another has surely lost


class Contest:
    """The methods of one subproblem. `leader` is the one to use; None means to split it first."""

    def __init__(self, goal: Goal, first: Prepared, rivals: list[str], stopped: Callable[[], bool]):
        self.sub = first.sub
        self.leader: Prepared | None = first
        self.obstacle = find_obstacle(first, goal.solutions[0].terms)
        self.bound = 0.0  # the best that any method proves for the whole subproblem
        self._goal, self._stopped = goal, stopped
        self._entered, self._waiting = [first], rivals
        self._spent = 0.0
        self._seeds = itertools.count(1)
        self._review_at = math.inf if self.is_walkover else 1.0
        self._reviewing = threading.Lock()

    @property
    def is_walkover(self) -> bool:
        return len(self._entered) + len(self._waiting) == 1 and self.obstacle.place < 0

    def charge(self, seconds: float) -> Prepared | None:
        """Count a search's time, and return the leader after any review that is due."""
        self._spent += seconds
        if self._spent > self._review_at:
            self.review()
        return self.leader

    def review(self) -> None:
        if self.leader is None or not self._reviewing.acquire(blocking=False):
            return
        try:
            self.leader, seconds = self._best(self.leader)
            self._review_at = max(3 * self._spent, min(2 * seconds, 2.0), 5 * TRIAL_SECONDS)
        finally:
            self._reviewing.release()

    def _best(self, current: Prepared) -> tuple[Prepared | None, float]:
        """The method to go on with (None to split instead), and its estimate."""
        estimates = [self._new_estimate(entry) for entry in self._entered]
        own = next(estimate for estimate in estimates if estimate.prepared is current)
        own.least = 2 * self._spent  # A search that is up for review is seldom half done.
        while self._waiting and not self._stopped():
            worthwhile = 3 * self._cost_of(self._waiting[0])
            if self._splitting_seconds() < 10 * worthwhile and self._has_entered("superset"):
                break
            if any(estimate.is_below(worthwhile) for estimate in estimates[::-1]):
                break
            if (rival := prepare(self._goal, self.sub, self._waiting.pop(0))) is not None:
                self._entered.append(rival)
                estimates.append(self._new_estimate(rival))
                self.obstacle = min(
                    self.obstacle, find_obstacle(rival, self._goal.solutions[0].terms)
                )
        best = self._sharpened(estimates)
        if best is None:
            return None, math.inf
        if best.seconds > 1.0 and not self._spent:
            self.bound = max(self.bound, *map(self._root_bound, self._entered))
        if self._spent and own.is_below(1.4 * best.seconds):  # Changing has a cost too.
            best = own
        return best.prepared, best.seconds

    def _sharpened(self, estimates: list["_Estimate"]) -> "_Estimate | None":
        """The least estimate, after more samples of close ones. None if splitting wins."""
        spent = 0.0
        while True:
            best, ceiling = None, self._splitting_seconds()
            # The newest first: one that has no estimate yet was entered because the others lost.
            for estimate in sorted(estimates, key=lambda e: (e.cut_short, -estimates.index(e))):
                if estimate.is_below(ceiling) or (best is None and ceiling == math.inf):
                    best, ceiling = estimate, estimate.seconds
            close = [estimate for estimate in estimates if estimate.is_below(_CLOSE * ceiling)]
            allowed = _SAMPLING_SHARE * min(ceiling, 3 + 3 * self._spent) - spent
            round_cost = sum(estimate.last_cost for estimate in close)
            if best is None or len(close) < 2 or allowed < 1.5 * round_cost or self._stopped():
                return best
            for estimate in close:
                estimate.sample(int(min(allowed / round_cost, 6) * estimate.last_probes), math.inf)
                spent += estimate.last_cost

    def _new_estimate(self, prepared: Prepared) -> "_Estimate":
        def sampler() -> Search:
            return Search(self._goal, prepared, self._whole())

        return _Estimate(prepared, sampler, self._cost_of("dominance"), self._seeds)

    def _has_entered(self, name: str) -> bool:
        return any(entry.base.method == name for entry in self._entered)

    def _cost_of(self, name: str) -> float:
        return METHODS[name].seconds(self.sub) + TRIAL_SECONDS

    def _splitting_seconds(self) -> float:
        """A share of what all the parts would cost to set up: many are never made."""
        return 0.2 * self.obstacle.parts * self._cost_of("superset")

    def _root_bound(self, prepared: Prepared) -> float:
        search = Search(self._goal, prepared, self._whole())
        search.hand_back_below(1)
        search.spend(TRIAL_SECONDS, until_handed_back=True)
        parts = search.open_subtrees() + search.take_handed_back()
        return min((part.bound for part in parts), default=0.0)

    def _whole(self) -> Subtree:
        return Subtree(self.sub.included, self.sub.term_ids)


class _Estimate:
    """One method's time, from samples that are taken only as far as a question needs."""

    def __init__(
        self,
        prepared: Prepared,
        sampler: Callable[[], Search],
        patience: float,
        seeds: Iterator[int],
    ):
        self.prepared = prepared
        self.least = 0.0
        self.cut_short = False  # the sample was given up, so the estimate is only a lower limit
        self.last_probes, self.last_cost = 0, 0.0
        self._sampler, self._patience, self._seeds = sampler, patience, seeds
        self._probes, self._mean = 0, 0.0

    @property
    def seconds(self) -> float:
        return max(self._mean, self.least)

    def is_below(self, ceiling: float) -> bool:
        if self.seconds < ceiling and (self.cut_short or not self._probes):
            self._probes = 0
            self.sample(_FIRST_PROBES, ceiling)
        return self.seconds < ceiling

    def sample(self, probes: int, give_up_at: float) -> None:
        search = self._sampler()
        patience = 5 * self._patience + 1.5 * self.last_cost * probes / max(self.last_probes, 1)
        value = search.sample(probes, patience, give_up_at, next(self._seeds))
        self.cut_short = not search.finished and search.seconds <= patience
        self.last_probes, self.last_cost = probes, search.seconds + 1e-4
        self._probes += probes
        self._mean += (value - self._mean) * probes / self._probes
