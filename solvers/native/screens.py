"""Closing a node with two or three places left by a float32 scan, where that beats branching.

A screen only ever proves that nothing is there. What it cannot rule out, the tree branches on.
"""

import numpy as np

from mipbss.solvers.jit import routine, step
from mipbss.solvers.native.blocks import Screens, build_block, write_vectors
from mipbss.solvers.native.edges import scan_edges
from mipbss.solvers.native.lanes import LANES
from mipbss.solvers.native.layout import (
    DOMINANCE,
    EDGES,
    GIVEN_UP,
    NO_SCREEN,
    TRIPLES,
    UNDECIDED,
    Fits,
    Record,
)
from mipbss.solvers.native.triples import scan_triples

_MOST_ALONE = 5000  # columns; a wider root leaves its triples to children, which threads can share


@step
def cheapest(state: Record, node: Record, parent: Record, room: int, width: int) -> int:
    """The screen to use, or NO_SCREEN if branching costs less. Costs are in vector operations."""
    if node.screen != NO_SCREEN:
        return NO_SCREEN if node.screen == GIVEN_UP else int(node.screen)
    # The dominance search takes columns in order, so its free ones lie close together.
    free = node.free
    vectors = (min(free + LANES, width) if state.method == DOMINANCE else width) / LANES
    pair_scan = free * vectors * 0.4 + 40
    build = 0.0 if parent.block_ready else free * vectors * (node.rank + 4) / (1 + parent.children)
    child = (node.rank + node.dropped + 24) * vectors + 60
    if room == 2:
        return EDGES if 3 * pair_scan + build < child * node.children else NO_SCREEN
    by_edges = 0.5 * pair_scan + state.edge_density * free * free / 2 * (1.1 * vectors + 6)
    by_triples = free * free * (vectors / 7 + 0.6)
    if state.depth == 0 and free > _MOST_ALONE:
        by_triples = np.inf
    branching = node.children * (child + min(0.5 * pair_scan + 100, 0.5 * child * node.children))
    if by_edges < by_triples and by_edges + 0.3 * build < branching:
        return EDGES
    plain = by_triples + 0.3 * build < branching
    state.edge_density *= 0.98 if plain else 0.999  # So that a stale estimate is tried again.
    return TRIPLES if plain else NO_SCREEN


@routine
def screen(
    screens: Screens,
    gram: np.ndarray,
    fits: Fits,
    nodes: np.ndarray,
    state: Record,
    kind: int,
    cutoff: float,
) -> int:
    """CLOSED if no two (or three) more columns beat the cutoff, else a column to branch on."""
    depth = state.depth
    node, room = nodes[depth], state.size - depth
    inherits = node.plain_child
    owner = nodes[depth - 1] if inherits else node
    slot = room + inherits - 3
    if slot < 0 or not node.rss - cutoff > 1e-6 * max(owner.rss - cutoff, 0.0):
        return UNDECIDED
    if not owner.block_ready:
        whole_rows = room == 3 or not owner.plain_child  # Pairs need only the upper triangle.
        work = state.work
        build_block(screens, gram, fits, state, owner, depth - inherits, slot, whole_rows, cutoff)
        state.weighted_work += (state.work - work) * (owner.weight - node.weight)  # built once
    doubtful = write_vectors(screens, fits, node, owner, depth, slot, 1 / (room - 1), cutoff)
    if doubtful >= 0:
        return doubtful
    if node.screen != kind:
        node.screen, node.cursor = kind, 0
    if kind == TRIPLES:
        return scan_triples(screens, fits.norm_sq, state, node, slot)
    return scan_edges(screens, state, node, slot, room == 3)
