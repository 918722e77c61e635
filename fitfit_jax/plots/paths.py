"""Search paths: R² by subset, and fits against each other."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 40


def plot_paths(tables: Mapping[str, pd.DataFrame], ax: "Axes | None" = None) -> "Axes":
    """One line for each table of subsets. The empty one would flatten the rest: it is left out."""
    ax = axes_or_new(ax)
    tables = {name: t[t["size"] > 0] if len(t) > 1 else t for name, t in tables.items()}
    first = next(iter(tables.values()))
    if len(tables) == 1:
        ax.plot(label_subsets(ax, first), first["r2"], marker="o")
    else:
        along = "cost" if all("cost" in table for table in tables.values()) else "size"
        # Hollow markers of different shapes keep identical paths apart.
        lines = [
            ax.plot(table[along], table["r2"], marker=marker, markersize=8, fillstyle="none")[0]
            for table, marker in zip(tables.values(), cycle("os^Dv"))
        ]
        ax.legend(lines, map(literal, tables), frameon=False)
        ax.locator_params(axis="x", integer=along == "size")
        ax.set_xlabel("number of variables" if along == "size" else "cost")
    ax.set_ylabel("R² against the full fit")
    ax.grid(axis="y", alpha=0.3)
    return ax


def label_subsets(ax: "Axes", table: pd.DataFrame) -> np.ndarray:
    """Label the x axis with each subset's change and its size or cost. Returns the positions."""
    along = "cost" if "cost" in table else "size"
    positions = np.arange(len(table))
    shown = slice(None, None, -(-len(table) // _MOST_LABELS))
    pairs = zip(table[along], table["change"], strict=True)
    labels = [f"{literal(change, 24)}  ({amount:g})" for amount, change in pairs]
    ax.set_xticks(positions[shown], labels[shown], rotation=45, ha="right", rotation_mode="anchor")
    ax.tick_params(axis="x", labelsize="medium" if len(table) <= 16 else "x-small")
    ax.set_xlabel(f"change to the subset (its {along})")
    return positions


def plot_fit_pairs(fits: pd.DataFrame, axes: Any = None) -> np.ndarray:
    """Each column against each earlier one, in the lower triangle of a square of axes."""
    side = fits.shape[1] - 1
    if axes is None:
        from matplotlib import pyplot

        inches = 1.5 + 2.7 * side
        axes = pyplot.subplots(side, side, figsize=(inches, inches), layout="constrained")[1]
    axes = np.reshape(axes, (side, side))
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.set_visible(False)
            continue
        across, up = fits.iloc[:, column], fits.iloc[:, row + 1]
        ax.scatter(across, up, s=6, alpha=0.5, linewidths=0)
        ax.axline((across.mean(), across.mean()), slope=1, color="0.4", linewidth=0.8)
        ax.set(xlabel=literal(across.name), ylabel=literal(up.name))
        if across.nunique() > 1 and up.nunique() > 1:
            ax.set_title(f"correlation {across.corr(up):.4f}", fontsize="medium")
    return axes
