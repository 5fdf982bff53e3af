"""Pictures of a path and of a search."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mipbss.display import CRITERION_LABELS, printable

if TYPE_CHECKING:
    from mipbss.path import Path
    from mipbss.result import Result

BLUE, ORANGE, _GREY = "#2b6ca3", "#d9730d", "#d0d4d9"
_MOST_TERMS = 60
_LONGEST_LABEL = 32


def plot_path(path: Path, criterion: str | None = "bic") -> Figure:
    """The criterion against k (the objective, for None), above a map of the terms of each size."""
    frame = path.to_frame()
    if criterion is not None and (criterion not in frame or frame[criterion].isna().all()):
        defined = [name for name in CRITERION_LABELS if name in frame and frame[name].notna().any()]
        raise ValueError(f"This path has no {criterion!r}. Choose from {[*defined, None]}.")
    results = {int(k): path[k] for k in frame.index}
    scores = frame[criterion or "objective"].to_numpy(float)
    marked = None
    if criterion is not None:
        marked = int(
            frame[criterion].idxmax() if criterion == "adjr2" else frame[criterion].idxmin()
        )
    cells = {
        k: dict.fromkeys(result.names, ORANGE if k == marked else BLUE)
        for k, result in results.items()
    }
    figure, above = above_a_term_map(cells)
    _draw_scores(above, results, scores, criterion, marked)
    return figure


def plot_history(result: Result) -> Figure:
    """The best objective found and the proved lower bound, as the search went on."""
    points = [(shot.seconds, shot.objective, shot.lower_bound) for shot in result.history]
    points.append((result.seconds, result.objective, result.lower_bound))
    seconds, found, bound = np.array(points, dtype=float).T
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    axes.fill_between(seconds, bound, found, step="post", color=_GREY, alpha=0.4, linewidth=0)
    for values, colour, label in ((found, ORANGE, "best found"), (bound, BLUE, "lower bound")):
        axes.step(seconds, values, where="post", color=colour, label=label)
        axes.plot(seconds[-1], values[-1], "o", color=colour, clip_on=False)
    if bound[-1] > 0:  # An early bound of zero says nothing, and would flatten the picture.
        lowest, highest = bound[bound > 0].min(), found[np.isfinite(found)].max()
        margin = max(0.1 * (highest - lowest), 1e-3 * highest)
        axes.set_ylim(lowest - margin, highest + margin)
    outcome = "proved optimal" if result.status == "optimal" else f"gap {result.gap:.2%}"
    axes.set(xlabel="seconds", ylabel="objective", title=f"k = {result.k}: {outcome}")
    axes.set_xlim(left=0)
    axes.legend(frameon=False)
    tidy_axes(axes)
    return figure


def above_a_term_map(
    cells: Mapping[int, Mapping[Hashable, str]], remark: str = ""
) -> tuple[Figure, Axes]:
    """Empty axes above a map of terms against k. `cells` has each size's terms and colours."""
    terms = list(dict.fromkeys(name for colours in cells.values() for name in colours))
    rows = {name: row for row, name in enumerate(terms[:_MOST_TERMS])}
    heights = [2.6, 0.4 + 0.2 * len(rows)]
    figure, (above, axes) = plt.subplots(
        2,
        sharex=True,
        height_ratios=heights,
        figsize=(7.5, sum(heights) + 0.9),
        layout="constrained",
    )
    shown = [(k, name) for k, colours in cells.items() for name in colours if name in rows]
    lefts, colours = [k - 0.43 for k, _ in shown], [cells[k][name] for k, name in shown]
    axes.barh([rows[name] for _, name in shown], 0.86, 0.8, lefts, color=colours or None)
    axes.set_yticks(range(len(rows)), [_label(name) for name in rows], size=9, parse_math=False)
    axes.set_ylim(max(len(rows), 1) - 0.4, -0.6)
    margin = 0.6 if len(cells) > 1 else 0.95
    axes.set_xlim(min(cells) - margin, max(cells) + margin)
    axes.xaxis.set_major_locator(MaxNLocator(22, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    hidden = len(terms) - len(rows)
    axes.set_xlabel(
        f"terms, k{remark}" + f" ({hidden} that enter later are not shown)" * (hidden > 0)
    )
    tidy_axes(axes)
    tidy_axes(above)
    return figure, above


def _draw_scores(
    axes: Axes,
    results: dict[int, Result],
    scores: np.ndarray,
    criterion: str | None,
    marked: int | None,
) -> None:
    sizes = np.array(list(results))
    label = CRITERION_LABELS[criterion] if criterion else "objective"
    axes.plot(sizes, scores, "o-", color=BLUE, markersize=4)
    unproved = np.array([result.status != "optimal" for result in results.values()])
    if unproved.any():
        style = {"color": BLUE, "markerfacecolor": "white", "label": "not proved"}
        axes.plot(sizes[unproved], scores[unproved], "o", **style)  # type: ignore[arg-type]
    if marked is not None:
        axes.axvline(marked, color=ORANGE, zorder=1, label=f"best {label} here: k = {marked}")
    if criterion in (None, "cp") and 0 < 30 * np.nanmin(scores) < np.nanmax(scores):
        axes.set_yscale("log")
    if marked is not None or unproved.any():
        axes.legend(frameon=False)
    axes.set_ylabel(label)


def _label(name: object) -> str:
    text = printable(str(name))
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 9]}…{text[-8:]}"


def tidy_axes(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=_GREY, linewidth=0.5)
    axes.set_axisbelow(True)
