"""Choosing how to search a subtree, from the subtree itself.

Each bound beats the others a hundredfold on its own ground. So the methods are tried from the
cheapest to set up: each runs briefly, which finishes most problems, and then samples its own tree
for an estimate of its time. A dearer method is set up only while that could still pay.
"""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mipbss.solvers.incumbent import Goal
from mipbss.solvers.native.methods import METHODS
from mipbss.solvers.native.search import Prepared, Search
from mipbss.solvers.native.subproblem import Subproblem, factor_subtree
from mipbss.solvers.native.subtree import Base, Subtree

_FEW_SUBSETS = 1e6  # so few that a scan is quicker than any set-up
_TRIAL_SECONDS = 5e-4
_PROBES = 24
_SAMPLING_SHARE = 0.02  # of the best estimate
_MOST_SAMPLING_SECONDS = 0.25
_KEPT_BYTES = 2**28


@dataclass
class _Trial:
    search: Search
    seconds: float = math.inf


class Planner:
    """Opens subtrees for one goal, and keeps their factorisations. Threads may share it."""

    def __init__(self, goal: Goal, stopped: Callable[[], bool], only: str | None = None):
        self.goal = goal
        self.first_method = ""
        self._stopped = stopped
        self._only = only
        self._kept: OrderedDict[Base, Prepared] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, subtree: Subtree) -> Search | list[Subtree]:
        """A search of this subtree, or the parts to take up instead (none, if it is settled)."""
        if subtree.bound >= self.goal.cutoff:
            return []
        if subtree.base is not None and (prepared := self.prepared(subtree.base)) is not None:
            return Search(self.goal, prepared, subtree)
        started = time.perf_counter()
        sub = factor_subtree(self.goal, subtree.included, subtree.free)
        if sub is None:
            return []
        subtree = subtree._replace(included=sub.included, free=sub.term_ids)
        if sub.size == 1 and sub.singles == len(sub.widths):
            return self._try_singles(sub)
        return self._choose(sub, subtree, started)

    def prepared(self, base: Base) -> Prepared | None:
        """The factorisation that `base` names: a kept one, or else made again."""
        with self._lock:
            if base in self._kept:
                self._kept.move_to_end(base)
                return self._kept[base]
        sub = factor_subtree(self.goal, base.included, np.array(base.free, dtype=np.intp))
        prepared = None if sub is None else self._set_up(sub, base.method)
        return prepared and self._keep(prepared._replace(base=base))

    def _try_singles(self, sub: Subproblem) -> list[Subtree]:
        """With one place left, no Gram matrix is needed."""
        objectives = (sub.target @ sub.target - 4 * sub.allowance(1) - sub.cross**2) * sub.unit
        for place in np.flatnonzero(objectives[: sub.count] < self.goal.cutoff):
            if objectives[place] < self.goal.cutoff:
                self.goal.offer(sub.included | {int(sub.term_ids[place])})
        return []

    def _choose(self, sub: Subproblem, subtree: Subtree, started: float) -> Search | list[Subtree]:
        names = self._methods_for(sub)
        trials: list[_Trial] = []
        obstacle, set_up_seconds = _wide_obstacle(sub), 0.0
        for name in names:
            best = min((trial.seconds for trial in trials), default=math.inf)
            if trials and (self._stopped() or best < 2 * METHODS[name].seconds(sub.count)):
                break
            if (prepared := self._set_up(sub, name)) is None:
                continue
            set_up_seconds = set_up_seconds or time.perf_counter() - started
            trial = _Trial(Search(self.goal, prepared, subtree))
            trials.append(trial)
            obstacle = min(obstacle, _entangled_obstacle(prepared))
            if len(names) == 1 and obstacle[0] == math.inf:
                break
            trial.search.advance(max(_TRIAL_SECONDS, 0.3 * METHODS[name].seconds(sub.count)))
            if trial.search.finished and trial.search.handed_back_count <= 8:
                return self._chosen(trial)
            bounds = [part.bound for part in trial.search.open_subtrees()]
            if bounds and not trial.search.handed_back_count:
                subtree = subtree._replace(bound=max(subtree.bound, min(bounds)))
            self._estimate(trial, subtree, _PROBES, best)
        self._sharpen(trials, subtree)
        winner = min(trials, key=lambda trial: trial.seconds)
        pieces, term = obstacle
        if winner.seconds > 0.3 * pieces * (set_up_seconds + 2 * _TRIAL_SECONDS):
            return subtree.split_on(term)
        winner.search.raise_bounds(subtree.bound)
        return self._chosen(winner)

    def _methods_for(self, sub: Subproblem) -> list[str]:
        names = [name for name, method in METHODS.items() if method.applies(sub)]
        if self._only == "superset":
            return ["superset"]
        if self._only is not None:
            forced = [
                name for name in METHODS if name.startswith(self._only) and "dominance" in names
            ]
            usable = next((name for name in forced[::-1] if self._set_up(sub, name)), None)
            return [usable or ("dominance" if "dominance" in names else "superset")]
        few = math.comb(sub.count, min(sub.size, sub.count // 2)) <= _FEW_SUBSETS and sub.size <= 8
        if few and "dominance" in names:
            return ["dominance"]
        return sorted(names, key=lambda name: METHODS[name].seconds(sub.count))

    def _estimate(self, trial: _Trial, subtree: Subtree, probes: int, rival: float) -> None:
        sampler = Search(self.goal, trial.search.prepared, subtree._replace(share=1.0))
        seconds = min(max(_SAMPLING_SHARE * rival, 2e-3), _MOST_SAMPLING_SECONDS / 2)
        trial.seconds = sampler.sample(probes, seconds, give_up_at=30 * rival)

    def _sharpen(self, trials: list[_Trial], subtree: Subtree) -> None:
        """Sample more while rivals are close, and the search is long enough to pay for it."""
        probes, spent = _PROBES, 1e-3
        while not self._stopped():
            best = min(trial.seconds for trial in trials)
            close = [trial for trial in trials if trial.seconds < 20 * best]
            if len(close) < 2 or 4 * spent > min(_SAMPLING_SHARE * best, _MOST_SAMPLING_SECONDS):
                return
            probes, started = 4 * probes, time.perf_counter()
            for trial in close:
                self._estimate(trial, subtree, probes, best)
            spent = time.perf_counter() - started

    def _set_up(self, sub: Subproblem, name: str) -> Prepared | None:
        bounding = METHODS[name].set_up(sub, self.goal.cutoff / sub.unit)
        base = Base(sub.included, tuple(sub.term_ids.tolist()), name)
        return None if bounding is None else Prepared(base, sub, bounding)

    def _chosen(self, trial: _Trial) -> Search:
        self.first_method = self.first_method or trial.search.prepared.base.method
        self._keep(trial.search.prepared)
        return trial.search

    def _keep(self, prepared: Prepared) -> Prepared:
        with self._lock:
            self._kept[prepared.base] = prepared
            while len(self._kept) > 2 and (
                len(self._kept) > 64
                or sum(kept.sub.model.gram.nbytes for kept in self._kept.values()) > _KEPT_BYTES
            ):
                self._kept.popitem(last=False)
        return prepared


# An obstacle is a term that keeps a bound from working. Deciding it first, in and out, clears the
# way in both parts. Each function gives how many parts that would make in all, and the first term.
_NO_OBSTACLE = math.inf, -1


def _wide_obstacle(sub: Subproblem) -> tuple[float, int]:
    wide = len(sub.widths) - sub.singles
    if not 0 < wide <= 24 or sub.singles < 8:
        return _NO_OBSTACLE
    pieces = sum(math.comb(wide, taken) for taken in range(min(wide, sub.size) + 1))
    return pieces, int(sub.term_ids[sub.singles])


def _entangled_obstacle(prepared: Prepared) -> tuple[float, int]:
    sub, inverse = prepared.sub, prepared.bounding.inverse
    if inverse is None or not 0 < inverse.nullity <= 40:
        return _NO_OBSTACLE
    # Leaving the term out ends a dependency, and taking it uses up a place. A weak term is best:
    # the part that has it is then soon ruled out.
    columns = np.flatnonzero(inverse.entangled)
    pieces = min(math.comb(sub.size + inverse.nullity, inverse.nullity), 2 ** min(len(columns), 99))
    weakest = columns[np.abs(sub.cross[columns]).argmin()]
    return pieces, int(sub.term_ids[sub.model.term_of[weakest]])
