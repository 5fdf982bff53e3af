"""Running the workers on threads, while the caller's thread watches the clock.

Everything slow (compiling, factoring, searching) happens on the workers. So limits and Ctrl-C are
answered promptly, from the frontier as it was last reported.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from mipbss.solvers.control import Control
from mipbss.solvers.incumbent import Goal
from mipbss.solvers.local_search import LocalSearch
from mipbss.solvers.native.frontier import Frontier

_ALONE_SECONDS = 0.005  # most searches end this soon, and are not worth a thread
_ALONE_COLUMNS = 256
_WATCH_SECONDS = 0.02
_COMPILING = "Compiling the search kernel. This takes some seconds, and happens only once."


def search_on_threads(
    frontier: Frontier, goal: Goal, control: Control, only: str | None = None
) -> str:
    """Return, with the first method chosen, when the frontier is finished or the control says stop."""
    crew = _Crew(frontier, goal, control, only)
    if _kernel_is_ready() and len(goal.problem.design.scales) <= _ALONE_COLUMNS:
        until = time.perf_counter() + _ALONE_SECONDS
        crew.work(lambda: control.stopped or time.perf_counter() > until, spare=0)
    if frontier.finished.is_set() or control.stopped:
        return crew.first_method
    with ExitStack() as stack:
        stack.callback(crew.stop)
        crew.start(1)
        watch = Watch(frontier, goal, control)
        while not frontier.finished.is_set() and not control.stopped:
            if crew.error is not None:
                raise crew.error
            if len(crew.threads) < control.n_jobs and crew.has_work_to_share():
                stack.enter_context(_one_blas_thread())
                crew.start(control.n_jobs - 1)
            watch.pass_time(_WATCH_SECONDS if len(crew.threads) == control.n_jobs else 0.002)
    return crew.first_method


class Watch:
    """What the caller's thread does meanwhile: it reports, and looks for better supports."""

    def __init__(self, frontier: Frontier, goal: Goal, control: Control):
        self._frontier, self._goal, self._control = frontier, goal, control
        self._local_search: LocalSearch | None = None
        self._started = time.perf_counter()
        self._spent = 0.0

    def pass_time(self, seconds: float) -> None:
        """Return within about this time, or as soon as the frontier is finished."""
        frontier, control = self._frontier, self._control
        bound, done = frontier.progress()
        if control.report_due:
            note = _COMPILING if _kernel_is_compiling() else ""
            control.report(self._goal, bound, done, frontier.nodes, note)
        now = time.perf_counter()
        deadline = now + min(seconds, control.seconds_left)
        if self._spent < self._allowed(now - self._started, done):
            self._local_search = self._local_search or LocalSearch(self._goal.problem)
            self._local_search.restart(self._goal, lambda: control.stopped)
            self._spent += time.perf_counter() - now
        else:
            frontier.finished.wait(max(deadline - now, 0))

    def _allowed(self, elapsed: float, done: float) -> float:
        """Seconds for local search: a few percent, or most of the start if no proof is in sight."""
        if not _kernel_is_ready() and self._control.time_limit is None:
            return 0.0
        hopeless = elapsed > 0.15 and done < elapsed / 60
        return 0.03 * (elapsed - 0.02) + (0.9 * min(elapsed, 4.0) if hopeless else 0.0)


class _Crew:
    def __init__(self, frontier: Frontier, goal: Goal, control: Control, only: str | None):
        self._frontier, self._goal, self._control, self._only = frontier, goal, control, only
        self._planner: Any = None
        self._dismissed = False
        self.threads: list[threading.Thread] = []
        self.error: BaseException | None = None

    def work(self, stopped: Any, spare: int) -> None:
        # Imported here, and so usually on a worker: loading Numba takes a third of a second.
        from mipbss.solvers.native.planning import Planner
        from mipbss.solvers.native.worker import work

        self._planner = self._planner or Planner(self._goal, self._stopped, self._only)
        work(self._frontier, self._planner, stopped, spare)

    @property
    def first_method(self) -> str:
        return self._planner.first_method if self._planner else ""

    def has_work_to_share(self) -> bool:
        return self._planner is not None and self._frontier.waiting > 0

    def start(self, count: int) -> None:
        for _ in range(count):
            self.threads.append(threading.Thread(target=self._run, name="mipbss-search"))
            self.threads[-1].start()

    def stop(self) -> None:
        """Give the workers a moment to report. One that is still busy ends by itself."""
        self._dismissed = True
        deadline = time.perf_counter() + 0.04
        for thread in self.threads:
            thread.join(max(deadline - time.perf_counter(), 0))

    def _stopped(self) -> bool:
        return self._dismissed or self._control.stopped

    def _run(self) -> None:
        try:
            self.work(self._stopped, spare=self._control.n_jobs // 2)
        except BaseException as error:  # The caller's thread raises it.
            self.error = error


def _kernel() -> Any:
    return getattr(sys.modules.get("mipbss.solvers.native.tree"), "search", None)


def _kernel_is_ready() -> bool:
    return _kernel() is not None and bool(_kernel().overloads)


def _kernel_is_compiling() -> bool:
    return _kernel() is not None and not _kernel().overloads and bool(_kernel().stats.cache_misses)


_blas_lock = threading.Lock()
_blas_users: list[Any] = []


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Keep BLAS off the workers' cores. The limit is per process, so the last solve out lifts it."""
    with _blas_lock:
        _blas_users.append(_blas_users[0] if _blas_users else _blas().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()
