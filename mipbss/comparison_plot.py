"""The picture of a comparison with the Lasso."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mipbss.comparison_report import METHODS, Comparisons
from mipbss.plots import _BLUE, _MOST_TERMS, _ORANGE, _label, _tidy

_BOTH = "#8d949c"
_LINES = {"exact": ("o-", _BLUE), "lasso": ("^:", _ORANGE), "lasso_refit": ("s--", _ORANGE)}
_CELLS = {
    "shared": ("both", _BOTH),
    "only_exact": ("best subset only", _BLUE),
    "only_lasso": ("Lasso only", _ORANGE),
}


def plot_comparisons(comparisons: Comparisons) -> Figure:
    """Each method's RSS against k, above a map of the terms that each one chooses."""
    chosen = (
        name for one in comparisons.values() for kind in _CELLS for name in getattr(one, kind)
    )
    terms = list(dict.fromkeys(chosen))
    heights = [2.6, 0.4 + 0.2 * min(len(terms), _MOST_TERMS)]
    figure, (above, below) = plt.subplots(
        2, sharex=True, height_ratios=heights, figsize=(7.5, sum(heights) + 1), layout="constrained"
    )
    _draw_fits(above, comparisons)
    _draw_terms(below, comparisons, terms)
    cells = [Patch(color=colour, label=label) for label, colour in _CELLS.values()]
    figure.legend(handles=cells, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _draw_fits(axes: Axes, comparisons: Comparisons) -> None:
    for depth, (method, (style, colour)) in enumerate(_LINES.items()):
        values = [one.rss.get(method, float("nan")) for one in comparisons.values()]
        label = METHODS[method]
        if method == "exact" and any(one.exact.status != "optimal" for one in comparisons.values()):
            label += " found (not all proved)"
        axes.plot(
            list(comparisons), values, style, color=colour, ms=5, label=label, zorder=5 - depth
        )
    low, high = axes.dataLim.intervaly
    if 1e-8 * high < low < high / 30:
        axes.set_yscale("log")
    axes.set_ylabel("RSS")
    axes.legend(frameon=False)
    _tidy(axes)


def _draw_terms(axes: Axes, comparisons: Comparisons, terms: list) -> None:
    rows = {name: row for row, name in enumerate(terms[:_MOST_TERMS])}
    for k, one in comparisons.items():
        for kind, (_, colour) in _CELLS.items():
            places = [rows[name] for name in getattr(one, kind) if name in rows]
            axes.barh(places, 0.86, 0.8, k - 0.43, color=colour)
    axes.set_yticks(range(len(rows)), [_label(name) for name in rows], size=9, parse_math=False)
    axes.set_ylim(max(len(rows), 1) - 0.4, -0.6)
    margin = 0.6 if len(comparisons) > 1 else 0.95
    axes.set_xlim(min(comparisons) - margin, max(comparisons) + margin)
    axes.xaxis.set_major_locator(MaxNLocator(22, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    label = "terms, k"
    if absent := [str(k) for k, one in comparisons.items() if one.lasso is None]:
        label += f" (no Lasso fit at {', '.join(absent[:6])}{', ...' * (len(absent) > 6)})"
    if hidden := len(terms) - len(rows):
        label += f" ({hidden} that enter later are not shown)"
    axes.set_xlabel(label)
    _tidy(axes)
