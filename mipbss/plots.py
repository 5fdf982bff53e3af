"""Pictures of a path and of a search."""

from __future__ import annotations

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

_BLUE, _ORANGE, _GREY = "#2b6ca3", "#d9730d", "#d0d4d9"
_MOST_TERMS = 60
_LONGEST_LABEL = 32


def plot_path(path: Path, criterion: str | None = "bic") -> Figure:
    """The criterion against k (the RSS, for None), above a map of the terms of each size."""
    frame = path.to_frame()
    if criterion is not None and (criterion not in frame or frame[criterion].isna().all()):
        defined = [name for name in CRITERION_LABELS if name in frame and frame[name].notna().any()]
        raise ValueError(f"This path has no {criterion!r}. Choose from {[*defined, None]}.")
    results = {int(k): path[k] for k in frame.index}
    terms = list(dict.fromkeys(name for result in results.values() for name in result.names))
    heights = [2.6, 0.4 + 0.2 * min(len(terms), _MOST_TERMS)]
    figure, (above, below) = plt.subplots(
        2,
        sharex=True,
        height_ratios=heights,
        figsize=(7.5, sum(heights) + 0.7),
        layout="constrained",
    )
    scores = frame[criterion].to_numpy(float) if criterion else [r.rss for r in results.values()]
    marked = _draw_scores(above, results, np.asarray(scores), criterion)
    _draw_terms(below, results, terms, marked)
    return figure


def plot_history(result: Result) -> Figure:
    """The best objective found and the proved lower bound, as the search went on."""
    points = [(shot.seconds, shot.objective, shot.lower_bound) for shot in result.history]
    points.append((result.seconds, result.objective, result.lower_bound))
    seconds, found, bound = np.array(points, dtype=float).T
    figure, axes = plt.subplots(figsize=(7.5, 4), layout="constrained")
    axes.fill_between(seconds, bound, found, step="post", color=_GREY, alpha=0.4, linewidth=0)
    for values, colour, label in ((found, _ORANGE, "best found"), (bound, _BLUE, "lower bound")):
        axes.step(seconds, values, where="post", color=colour, label=label)
        axes.plot(seconds[-1], values[-1], "o", color=colour, clip_on=False)
    outcome = "proved optimal" if result.status == "optimal" else f"gap {result.gap:.2%}"
    axes.set(xlabel="seconds", ylabel="objective", title=f"k = {result.k}: {outcome}")
    axes.set_xlim(left=0)
    axes.legend(frameon=False)
    _tidy(axes)
    return figure


def _draw_scores(
    axes: Axes, results: dict[int, Result], scores: np.ndarray, criterion: str | None
) -> int | None:
    """Draw the curve, and give the size at which the criterion is best."""
    sizes = np.array(list(results))
    label = CRITERION_LABELS[criterion] if criterion else "RSS"
    axes.plot(sizes, scores, "o-", color=_BLUE, markersize=4)
    unproved = np.array([result.status != "optimal" for result in results.values()])
    if unproved.any():
        style = {"color": _BLUE, "markerfacecolor": "white", "label": "not proved"}
        axes.plot(sizes[unproved], scores[unproved], "o", **style)  # type: ignore[arg-type]
    marked = None
    if criterion is not None:
        at = np.nanargmax(scores) if criterion == "adjr2" else np.nanargmin(scores)
        marked = int(sizes[at])
        axes.axvline(marked, color=_ORANGE, zorder=1, label=f"best {label} here: k = {marked}")
    if criterion in (None, "cp") and 0 < 30 * np.nanmin(scores) < np.nanmax(scores):
        axes.set_yscale("log")
    if marked is not None or unproved.any():
        axes.legend(frameon=False)
    axes.set_ylabel(label)
    _tidy(axes)
    return marked


def _draw_terms(axes: Axes, results: dict[int, Result], terms: list, marked: int | None) -> None:
    rows = {name: row for row, name in enumerate(terms[:_MOST_TERMS])}
    for k, result in results.items():
        chosen = [rows[name] for name in result.names if name in rows]
        axes.barh(chosen, 0.86, 0.8, k - 0.43, color=_ORANGE if k == marked else _BLUE)
    axes.set_yticks(range(len(rows)), [_label(name) for name in rows], size=9, parse_math=False)
    axes.set_ylim(max(len(rows), 1) - 0.4, -0.6)
    axes.set_xlim(min(results) - 0.6, max(results) + 0.6)
    axes.xaxis.set_major_locator(MaxNLocator(22, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    hidden = len(terms) - len(rows)
    axes.set_xlabel("terms, k" + f" ({hidden} that enter later are not shown)" * (hidden > 0))
    _tidy(axes)


def _label(name: object) -> str:
    text = printable(str(name))
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 9]}…{text[-8:]}"


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=_GREY, linewidth=0.5)
    axes.set_axisbelow(True)
