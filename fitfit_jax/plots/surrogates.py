"""What a surrogate has learned: a tree, additive curves, or linear coefficients."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.plots.axes import PANELS_A_ROW, axes_or_new, literal, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELLED_LEAVES = 16
_LABELLED_DEPTH = 3
_MOST_BARS = 20


def plot_tree(nodes: pd.DataFrame, ax: "Axes | None" = None, max_depth: int = 10**9) -> "Axes":
    """Draw a tree down to `max_depth`. A big one has labels only at the top."""
    ax = axes_or_new(ax, (10.0, 5.5))
    nodes = nodes[nodes["depth"] <= max_depth]
    depth, value = nodes["depth"].to_dict(), nodes["value"].to_dict()
    splits = nodes[(nodes["left"] >= 0) & (nodes["depth"] < max_depth)]
    children = {node: (row.left, row.right) for node, row in splits.iterrows()}

    across: dict[Any, float] = {}
    stack = [0]
    while stack:
        if (node := stack.pop()) in children:
            stack += children[node][::-1]
        else:
            across[node] = len(across)
    leaves = list(across)
    for parent in sorted(children, key=lambda node: -depth[node]):
        left, right = (across[child] for child in children[parent])
        across[parent], top = (left + right) / 2, depth[parent]
        ax.plot([left, left, right, right], [top + 1, top, top, top + 1], "0.4", linewidth=0.8)

    is_small = len(leaves) <= _MOST_LABELLED_LEAVES
    box = {"facecolor": "white", "edgecolor": "0.8", "boxstyle": "round,pad=0.25"}
    for parent, rule in splits["rule"].items():
        if is_small or depth[parent] < _LABELLED_DEPTH:
            place = across[parent], depth[parent]
            ax.text(*place, literal(rule), ha="center", va="center", size="x-small", bbox=box)
    places = [(across[leaf], depth[leaf]) for leaf in leaves]
    x, y = np.transpose(places)
    dots = ax.scatter(x, y, c=[value[leaf] for leaf in leaves], s=16, zorder=3)
    for leaf, place in zip(leaves if is_small else (), places, strict=False):
        label = f"{value[leaf]:.4g}"
        ax.annotate(label, place, (0, -13), textcoords="offset points", ha="center", size="x-small")
    ax.figure.colorbar(dots, ax=ax, label="value", shrink=0.6)
    ax.set_title(f"{len(leaves):,} leaves; rows that meet a rule go right", fontsize="medium")
    ax.yaxis.set_inverted(True)
    ax.set_axis_off()
    return ax


def plot_curves(
    curves: pd.DataFrame, axes: Any = None, ordered: Collection[str] = ()
) -> np.ndarray:
    """Each variable's `effect` on axes of its own: a curve over `value`, or a bar a `level`.

    Levels come in the order of their effects, unless the variable is `ordered`.
    """
    groups = list(curves.groupby("variable", sort=False))
    axes = panels(axes, len(groups))
    for ax, (name, curve) in zip(axes, groups, strict=False):
        numbers, levels = curve[curve["level"].isna()], curve[curve["level"].notna()]
        if numbers.empty:
            levels = _largest(levels, "effect")
            levels = levels if name in ordered else levels.sort_values("effect")
            ax.bar(range(len(levels)), levels["effect"])
            ax.set_xticks(range(len(levels)), [literal(level, 12) for level in levels["level"]])
            ax.tick_params(axis="x", labelsize="small", labelrotation=90 * (len(levels) > 4))
        else:
            ax.plot(numbers["value"], numbers["effect"], marker="o" if len(numbers) < 10 else "")
            ax.locator_params(axis="x", nbins=4)
            for effect in levels["effect"]:
                ax.axhline(effect, color="C1", linestyle="--", linewidth=1, label="missing")
                ax.legend(frameon=False)
        ax.set_xlabel(literal(name))
        ax.grid(axis="y", alpha=0.3)
    for ax in axes[::PANELS_A_ROW]:
        ax.set_ylabel("effect")
    return axes


def plot_terms(terms: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """A bar for each `term`'s `coefficient`. Of many, the largest; but one for every variable."""
    sizes = terms["coefficient"].abs()
    shown = {*sizes.groupby(terms["variable"]).idxmax(), *_largest(terms, "coefficient").index}
    terms = terms.loc[sorted(shown)]
    ax = axes_or_new(ax, (7.0, max(4.5, 0.25 * len(terms))))
    ax.bar_label(ax.barh(range(len(terms)), terms["coefficient"]), fmt="{:.4g}", padding=3)
    ax.margins(x=0.15)
    ax.set_yticks(range(len(terms)), map(literal, terms["term"]))
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel("coefficient, for one unit of the variable")
    return ax


def _largest(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """As many rows as can be read, those furthest from zero, in their own order."""
    return table.loc[table[column].abs().nlargest(_MOST_BARS).index].sort_index()
