"""Closing a node with two or three places left, by a float32 scan of its pairs.

The scan works on B = G - cc'/g (see dominance.py). A pair reaches the needed gain only if its entry
of B is at least 1 on a unit diagonal, and a triple only if one of its entries is at least 1/2: a
*heavy edge*. Each heavy edge is then tried with every third column.

A screen only ever proves that nothing is there. What it cannot rule out, the tree branches on.
B is built once for a parent, in float64, and each child takes its own column out on the fly.
"""

from typing import NamedTuple

import numpy as np

from mipbss.solvers.jit import routine, step
from mipbss.solvers.native.lanes import (
    LANES,
    bits,
    load,
    lowest_bit,
    side_by_side,
    splat,
    sqrt,
    store,
    total,
    where,
)
from mipbss.solvers.native.layout import CLOSED, NOT_FREE, SUSPENDED, UNDECIDED, Fits, Record

# Taken off B's diagonal: above the norm of the float32 rounding in a block of three columns.
_ALLOWANCE = 3e-6
_ROWS = 4  # rows scanned together
_BATCH = 256  # heavy edges listed before any is tried
_MOST_ROWS = 256  # scanned between looks at the work limit
_LOADINGS, _DIAGONAL, _LIMITS = range(3)  # rows of Screens.vectors
_EVERY_ROW = 0x0001_0001_0001_0001  # times a 16-bit mask: that mask for each of four rows


class Screens(NamedTuple):
    blocks: np.ndarray  # (2, width, width) float32: B of the nodes with three and four places left
    scales: np.ndarray  # (2, width): what put each block on the unit diagonal of G; 0 if not free
    vectors: np.ndarray  # (3, width) float32, for the node being screened
    edges: np.ndarray  # (edge_capacity(width),) heavy edges as row << 32 | column; or free rows


def edge_capacity(width: int) -> int:
    return _BATCH + _ROWS * width


@step
def pays(state: Record, node: Record, parent: Record, room: int, width: int) -> bool:
    """Whether a screen is likely to cost less than branching. Costs are in vector operations."""
    vectors = width / LANES
    pair_scan = node.free * vectors * 0.4 + 40
    build = (
        0.0 if parent.block_ready else node.free * vectors * (node.rank + 4) / (1 + parent.children)
    )
    child = (node.rank + node.dropped + 24) * vectors + 60
    if room == 2:
        return bool(3 * pair_scan + build < child * node.children)
    edges = state.edge_density * node.free * node.free / 2
    branching = node.children * (child + min(0.5 * pair_scan + 100, 0.5 * child * node.children))
    if 0.5 * pair_scan + 0.3 * build + edges * (1.1 * vectors + 6) < branching:
        return True
    state.edge_density *= 0.999  # So that a stale estimate is tried again in time.
    return False


@routine
def screen(
    screens: Screens, gram: np.ndarray, fits: Fits, nodes: np.ndarray, state: Record, cutoff: float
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
        _build_block(screens, gram, fits, state, owner, depth - inherits, slot, whole_rows, cutoff)
        state.weighted_work += (state.work - work) * (owner.weight - node.weight)  # built once
    doubtful = _write_vectors(screens, fits, node, owner, depth, slot, 1 / (room - 1), cutoff)
    if doubtful >= 0:
        return doubtful
    if not node.screened:
        node.screened, node.cursor = True, 0
    return _scan(screens, state, node, slot, room == 3)


@step
def _build_block(
    screens: Screens,
    gram: np.ndarray,
    fits: Fits,
    state: Record,
    node: Record,
    depth: int,
    slot: int,
    whole_rows: bool,
    cutoff: float,
) -> None:
    blocks, scales, _, free_rows = screens
    factor, norm_sq, cross = fits
    width, count = gram.shape[1], 0
    for start in range(0, width, LANES):
        norms = load(norm_sq, depth, start)
        store(scales, slot, start, where(norms > 0.0, 1.0 / sqrt(norms), 0.0))
        free = bits(norms < NOT_FREE)
        while free:
            free_rows[count] = start + lowest_bit(free)
            free &= free - 1
            count += 1
    per_gain = 1 / (node.rss - cutoff)
    for place in range(0, count, _ROWS):
        i_0, i_1 = free_rows[place], free_rows[min(place + 1, count - 1)]
        i_2, i_3 = free_rows[min(place + 2, count - 1)], free_rows[min(place + 3, count - 1)]
        begin = (free_rows[0] if whole_rows else i_0) & -LANES
        state.work += (node.rank + 4) * (width - begin) / 4
        for start in range(begin, width, LANES):
            pulls = load(cross, depth, start) * per_gain
            row_0 = load(gram, i_0, start) - cross[depth, i_0] * pulls
            row_1 = load(gram, i_1, start) - cross[depth, i_1] * pulls
            row_2 = load(gram, i_2, start) - cross[depth, i_2] * pulls
            row_3 = load(gram, i_3, start) - cross[depth, i_3] * pulls
            for level in range(node.rank):
                loadings = load(factor, level, start)
                row_0 = row_0 - factor[level, i_0] * loadings
                row_1 = row_1 - factor[level, i_1] * loadings
                row_2 = row_2 - factor[level, i_2] * loadings
                row_3 = row_3 - factor[level, i_3] * loadings
            across = load(scales, slot, start)
            store(blocks, slot, i_0, start, row_0 * across * scales[slot, i_0])
            store(blocks, slot, i_1, start, row_1 * across * scales[slot, i_1])
            store(blocks, slot, i_2, start, row_2 * across * scales[slot, i_2])
            store(blocks, slot, i_3, start, row_3 * across * scales[slot, i_3])
    node.block_ready = True


@step
def _write_vectors(
    screens: Screens,
    fits: Fits,
    node: Record,
    owner: Record,
    depth: int,
    slot: int,
    heavy: float,
    cutoff: float,
) -> int:
    """Write this node's B as (owner's block - loadings loadings'), its diagonal, and the limits
    whose products a heavy edge exceeds. Returns a column whose diagonal is not positive, or -1."""
    _, scales, vectors, _ = screens
    factor, norm_sq, cross = fits
    needed, owner_needed = node.rss - cutoff, owner.rss - cutoff
    stretch, pull = 0.0, 0.0
    if node.plain_child:
        stretch = np.sqrt(owner_needed / needed)
        pull = node.last_loading / owner_needed
    for start in range(0, norm_sq.shape[1], LANES):
        norms, products = load(norm_sq, depth, start), load(cross, depth, start)
        across, free = load(scales, slot, start), norms < NOT_FREE
        diagonal = (norms - products * products * (1 / needed)) * across * across - _ALLOWANCE
        doubtful = bits(free & (diagonal <= _ALLOWANCE))
        if doubtful:
            return int(start + lowest_bit(doubtful))
        loadings = splat(0.0)
        if node.plain_child:
            loadings = load(factor, owner.rank, start) - pull * load(cross, depth - 1, start)
        store(vectors, _LOADINGS, start, where(free, loadings * across * stretch, 0.0))
        store(vectors, _DIAGONAL, start, where(free, diagonal, NOT_FREE))
        store(vectors, _LIMITS, start, sqrt(load(vectors, _DIAGONAL, start) * heavy))
    return -1


@step
def _scan(screens: Screens, state: Record, node: Record, slot: int, triples: bool) -> int:
    """Look at every edge from the cursor on."""
    blocks, _, vectors, edges = screens
    width, first = vectors.shape[1], 0
    while first < width and not bits(load(vectors, _LIMITS, first) < NOT_FREE):
        first += LANES
    row, tried, pairs = max(first, node.cursor), 0, 1
    while row < width:
        node.cursor = row
        if state.work > state.work_limit and pairs > 1:
            return SUSPENDED
        row, count = _find_heavy_edges(screens, slot, row, _BATCH if triples else 1)
        pairs += (row - node.cursor) * (2 * width - row - node.cursor) // 2
        state.work += (row - node.cursor) * (width - row + 30) / 14 + count * (
            width - first + 80
        ) / 8
        if triples and tried + count > 4 * width and 6 * (tried + count) > pairs:
            # Where edges are this dense, it is cheaper to scan the pairs beside each column.
            node.screened, node.cursor, state.edge_density = False, 0, 1.0
            return UNDECIDED
        for place in range(count):
            i, j = edges[place] >> 32, edges[place] & 0xFFFF_FFFF
            if not triples or _has_third(blocks, vectors, slot, i, j, first):
                node.cursor = i & -_ROWS
                state.edge_density += triples * (place + _BATCH) / node.free**2 * 0.3
                return int(i)
        tried += count
    if triples:
        density = tried / pairs * ((width - first) / node.free) ** 2
        state.edge_density += 0.3 * (density - state.edge_density)
    return CLOSED


@step
def _find_heavy_edges(screens: Screens, slot: int, row: int, enough: int) -> tuple[int, int]:
    """List heavy edges, four rows at a time, until there are enough. Returns (next row, count)."""
    blocks, _, vectors, edges = screens
    width, count, last = vectors.shape[1], 0, min(row + _MOST_ROWS, vectors.shape[1])
    while row < last and count < enough:
        i, row = row, row + _ROWS
        limit_0, limit_1 = vectors[_LIMITS, i], vectors[_LIMITS, i + 1]
        limit_2, limit_3 = vectors[_LIMITS, i + 2], vectors[_LIMITS, i + 3]
        if min(min(limit_0, limit_1), min(limit_2, limit_3)) == NOT_FREE:
            continue
        own_0, own_1 = vectors[_LOADINGS, i], vectors[_LOADINGS, i + 1]
        own_2, own_3 = vectors[_LOADINGS, i + 2], vectors[_LOADINGS, i + 3]
        # In the first vector, leave out each row's own column and those before it.
        wanted = ~((0x0010_0008_0004_0002 << (i % LANES)) - _EVERY_ROW)
        for start in range(i & -LANES, width, LANES):
            loadings, limits = load(vectors, _LOADINGS, start), load(vectors, _LIMITS, start)
            heavy = wanted & side_by_side(
                abs(load(blocks, slot, i, start) - own_0 * loadings) > limit_0 * limits,
                abs(load(blocks, slot, i + 1, start) - own_1 * loadings) > limit_1 * limits,
                abs(load(blocks, slot, i + 2, start) - own_2 * loadings) > limit_2 * limits,
                abs(load(blocks, slot, i + 3, start) - own_3 * loadings) > limit_3 * limits,
            )
            wanted = -1
            while heavy:
                place = lowest_bit(heavy)
                heavy &= heavy - 1
                edges[count] = (i + (place >> 4)) << 32 | (start + (place & 15))
                count += 1
    return row, count


@step
def _has_third(
    blocks: np.ndarray, vectors: np.ndarray, slot: int, i: int, j: int, first: int
) -> bool:
    """Whether some block of columns i, j and one more may not be positive definite."""
    own_i, own_j = vectors[_LOADINGS, i], vectors[_LOADINGS, j]
    edge = blocks[slot, i, j] - own_i * own_j
    per_i = np.float32(1) / vectors[_DIAGONAL, i]
    slope = edge * per_i
    left_j = vectors[_DIAGONAL, j] - edge * slope
    per_j = np.float32(1) / left_j
    failing = splat(np.float32(0))
    for start in range(first, vectors.shape[1], LANES):
        loadings = load(vectors, _LOADINGS, start)
        with_i = load(blocks, slot, i, start) - own_i * loadings
        with_j = load(blocks, slot, j, start) - own_j * loadings - slope * with_i
        left = load(vectors, _DIAGONAL, start) - with_i * with_i * per_i - with_j * with_j * per_j
        failing = where(left > 0.0, failing, failing + 1.0)
    # Columns i and j always fail: their own entries lack the allowance that their diagonal has.
    return bool(total(failing) != 2 or not left_j > 0)
