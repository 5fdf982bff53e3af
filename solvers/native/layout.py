"""The arrays that the search kernel works on. Python allocates them; the kernel only fills them.

The search is depth first. The node at depth t has t chosen terms and some free ones. Branching on a
term makes a child that has it, and leaves the node itself without it: its *remainder*.
"""

from typing import Any, NamedTuple

import numpy as np

Record = Any  # one element of a structured array, whose fields a kernel reads as attributes

SUPERSET, PERSPECTIVE, DOMINANCE = range(3)
NO_SCREEN, EDGES, TRIPLES, GIVEN_UP = range(4)

# What a step of the search returns instead of a column to branch on.
CLOSED = -1  # nothing under this node can beat the cutoff
UNDECIDED = -2  # this step has no opinion
SUSPENDED = -3  # out of time, or waiting for a Gram row; the step will go on where it stopped

FIRM_RIDGE = 1e-3  # the least penalty, on the unit scale, that gives a bound by itself

NOT_FREE = np.inf  # the squared norm that marks a chosen, excluded or padding column

TERM = np.dtype(
    [
        ("first", "i8"),  # its columns are first to stop
        ("stop", "i8"),
        ("needs", "i8"),  # links[needs:rivals] are the terms that it requires
        ("rivals", "i8"),  # links[rivals:end] are those that it bars
        ("end", "i8"),
        ("needed", "?"),  # another term requires it, so it may enter without adding rank
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("rss", "f8"),  # a lower bound on the objective of the chosen terms
        ("bound", "f8"),  # a lower bound on every support under this node
        ("rest_bound", "f8"),  # the same for the remainder, after the branch that is proposed
        ("children", "f8"),  # a guess at how many more children this node will have
        ("share", "f8"),  # a guess at its share of the whole search
        ("rank", "i8"),  # rows of the factor in use
        ("free", "i8"),  # how many terms are free
        ("wide", "i8"),  # how many of those have several columns
        ("branch", "i8"),  # the term that its latest child added
        ("unbounded", "i8"),  # a term that left the node but that the bound still counts, or -1
        ("floor", "f8"),  # superset: the fit on all but the excluded columns
        ("dropped", "i8"),  # superset: rows of its factor in use
        ("cursor", "i8"),  # dominance and screens: the columns before this one are cleared
        ("streak", "i8"),  # dominance: children since the last light row
        ("multiplier", "f8"),  # perspective: the price of a place in the support
        ("drift", "f8"),  # perspective: a bound on the rounding in its gradient
        ("norm_1", "f8"),  # perspective: |b|_1 after the last sweep
        ("weight", "f8"),  # sampling: how many nodes this one stands for
        ("last_loading", "f8"),  # the target's loading on the column that made this node
        ("plain_child", "?"),  # it is its parent and one single column, and no free term is wide
        ("closed", "?"),
        ("fresh", "?"),  # the bound has not yet seen this node
        ("singles_clear", "?"),  # no one more single column beats the cutoff
        ("block_ready", "?"),  # its block for the screens is built
        ("screen", "i1"),  # the screen that has begun on it, and owns the cursor
    ],
    align=True,
)

STATE = np.dtype(
    [
        ("depth", "i8"),
        ("size", "i8"),  # the most terms that may be chosen
        ("method", "i8"),
        ("root_rss", "f8"),  # the target's square, less its rounding allowance
        ("singles", "i8"),  # the single-column terms come first: this many
        ("scripted", "i8"),  # how many terms of `script` must be chosen first
        ("hand_back_depth", "i8"),  # children this deep are handed back, not searched
        ("pending", "i8"),  # how many terms wait in Tree.pending
        ("nodes", "i8"),
        ("work", "f8"),  # roughly, in vector operations
        ("work_limit", "f8"),
        ("probes", "f8"),  # if positive, only sample the tree, along about this many paths
        ("weighted_work", "f8"),  # sampling: the estimate for the whole tree
        ("random", "i8"),  # sampling: a linear congruential generator
        ("edge_density", "f8"),  # screens: the share of heavy edges, lately
        ("linked", "?"),  # some terms need or bar others
        ("can_screen", "?"),  # the Gram matrix is whole, and one cutoff serves every size and rank
    ],
    align=True,
)


class Model(NamedTuple):
    """A subproblem on a unit scale. Threads share it. Its width is padded to whole vectors."""

    gram: np.ndarray  # (width, width), with its rounding allowance taken off the diagonal
    row_of: (
        np.ndarray
    )  # each column's row in `gram`: itself, unless rows come on demand (-1: not yet)
    columns: np.ndarray  # (width, rows)
    penalty: np.ndarray  # (width,)
    noise: np.ndarray  # (width,)
    term_of: np.ndarray  # (width,)
    terms: np.ndarray  # TERM records
    links: np.ndarray


class Fits(NamedTuple):
    """A growing Cholesky factor, and what is left of each column beside the first rows of it.

    Earlier levels never change, so backtracking needs no undo.
    """

    factor: np.ndarray  # (rows, width)
    norm_sq: np.ndarray  # (levels, width)
    cross: np.ndarray  # (levels, width): inner products with the target


class Tree(NamedTuple):
    """One thread's place in the search."""

    state: np.ndarray  # one STATE record
    nodes: np.ndarray  # a NODE record for each depth
    cutoffs: np.ndarray  # (depth, rank): what a support of at least that size and rank must beat
    script: np.ndarray  # terms that the subtree starts with
    pending: np.ndarray  # terms that left the current node, not yet known to the bound
    depth_of: np.ndarray  # for each term, the depth at which it was last branched on
    pivots: np.ndarray  # the column behind each row of the factor
    wanted: np.ndarray  # (width,) bool: Gram rows that the search waits for
    scratch: np.ndarray  # (3, max(width, rows))
