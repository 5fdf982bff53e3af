"""The subtrees that are still open, shared by all who work on one search."""

import math
import threading
from collections.abc import Hashable, Iterable
from operator import attrgetter

from mipbss.solvers.native.subtree import Subtree


class Frontier:
    """At every moment, the waiting and the held subtrees cover all that is not ruled out.

    A worker's claim stays on record until it reports what is left of it. So a worker that is lost,
    or that does not answer in time, can cost work but never a proof.
    """

    def __init__(self, subtrees: Iterable[Subtree], nodes: int = 0, method: str = ""):
        self.nodes = nodes
        self.method = method  # the bound that was chosen at the root
        self._waiting = list(subtrees)
        self._held: dict[Hashable, list[Subtree]] = {}
        self._changed = threading.Condition()
        self.finished = threading.Event()
        if not self._waiting:
            self.finished.set()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def claim(self, worker: Hashable, timeout: float = 0.0) -> Subtree | None:
        """The newest waiting subtree, which keeps the search deep and the frontier small."""
        with self._changed:
            if timeout and not self._waiting and not self.finished.is_set():
                self._changed.wait(timeout)
            if not self._waiting:
                return None
            self._held.setdefault(worker, []).append(self._waiting[-1])
            return self._waiting.pop()

    def count_hands(self, least: float) -> int:
        """How many hands of at least this share the waiting subtrees make."""
        with self._changed:
            hands = (1 if part.share >= least else part.share / least for part in self._waiting)
            return int(sum(hands))

    def claim_hand(self, worker: Hashable, among: int) -> list[Subtree]:
        """One in every `among` waiting subtrees, by size, and so a fair share. Largest first."""
        with self._changed:
            self._waiting.sort(key=attrgetter("share"), reverse=True)
            hand = self._waiting[::among]
            del self._waiting[::among]
            self._held.setdefault(worker, []).extend(hand)
            return hand

    def report(
        self, worker: Hashable, held: list[Subtree], handed_back: list[Subtree], nodes: int = 0
    ) -> None:
        """Replace this worker's claims by what it still holds and what it gives back."""
        with self._changed:
            if self.finished.is_set():
                return
            self.nodes += nodes
            self._waiting += handed_back
            self._held[worker] = held
            if not held:
                del self._held[worker]
            if not self._waiting and not self._held:
                self.finished.set()
            if handed_back or self.finished.is_set():
                self._changed.notify_all()

    def settle(self, method: str) -> None:
        """Close everything, because the whole problem has been solved in another way."""
        with self._changed:
            self._waiting, self._held, self.method = [], {}, method
            self.finished.set()

    def release(self, worker: Hashable) -> None:
        """Put back all that this worker holds, as it last reported it."""
        with self._changed:
            self.report(worker, [], self._held.get(worker, []))

    def release_all(self) -> None:
        with self._changed:
            for worker in list(self._held):
                self.release(worker)

    def open_subtrees(self) -> list[Subtree]:
        with self._changed:
            return [*self._waiting, *(subtree for held in self._held.values() for subtree in held)]

    def progress(self) -> tuple[float, float]:
        """A lower bound on all that is open, and a guess at the share that is done."""
        subtrees = self.open_subtrees()
        bound = min((subtree.bound for subtree in subtrees), default=math.inf)
        return bound, max(0.0, 1 - sum(subtree.share for subtree in subtrees))
