"""A worker's loop: claim a subtree, search it in slices, and share it when others are short."""

from collections.abc import Callable

from mipbss.solvers.native.frontier import Frontier
from mipbss.solvers.native.planning import Planner
from mipbss.solvers.native.search import Search

SLICE_SECONDS = 0.008
_FAN_OUT_SECONDS = 0.001
_WORTH_SHRINKING = 128  # columns


def work(
    frontier: Frontier,
    planner: Planner,
    stopped: Callable[[], bool],
    spare: int = 0,
    fan_out: bool = False,
) -> None:
    """Search until nothing is open or `stopped`. Keep `spare` subtrees waiting for others.

    With `fan_out`, each subtree is only split into its children.
    """
    worker = object()
    try:
        while not frontier.finished.is_set() and not stopped():
            subtree = frontier.claim(worker, timeout=0.02)
            if subtree is None:
                continue
            opened = planner.open(subtree)
            if isinstance(opened, list):
                frontier.report(worker, [], opened)
                continue
            if fan_out:
                opened.hand_back_below(1)
            # A claim that empties the queue is shared again at once: it may be nearly all the work.
            hasty = SLICE_SECONDS / 128
            while True:
                if isinstance(opened, Search):  # A scan on the GPU is not shared.
                    _share(opened, frontier.waiting < spare, first=subtree.base is None)
                held, handed_back = opened.open_subtrees(), opened.take_handed_back()
                frontier.report(worker, held, handed_back, opened.take_nodes())
                if not held or stopped():
                    break
                seconds = hasty if frontier.waiting < spare else SLICE_SECONDS
                opened.advance(_FAN_OUT_SECONDS if fan_out else seconds)
                hasty = min(4 * hasty, SLICE_SECONDS)
    finally:
        frontier.release(worker)


def _share(search: Search, wanted: bool, first: bool) -> None:
    count = search.prepared.sub.count
    if (
        first
        and count > _WORTH_SHRINKING
        and not search.finished
        and search.widest_open() < count / 4
    ):
        search.abandon(None)  # Most columns are ruled out: go on with shorter vectors.
    elif wanted:
        search.donate()
