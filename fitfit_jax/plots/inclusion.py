"""Inclusion, its paths as ABC's epsilon shrinks, and its discrepancies."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.plots.axes import axes_or_new, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GUIDE: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 1}
_PALE = "0.72"
_NUM_COLOURS = 10


def plot_inclusion(
    table: pd.DataFrame, threshold: float, max_variables: int, ax: "Axes | None" = None
) -> "Axes":
    """The first rows of an inclusion table, as bars."""
    shown = table.head(max_variables)
    ax = axes_or_new(ax, (7.0, max(2.5, 1.2 + 0.2 * len(shown))))
    positions, inclusion = np.arange(len(shown)), shown["inclusion"].to_numpy()
    ax.barh(positions, inclusion, color=np.where(shown["selected"], "C0", _PALE))
    reach, label = 2 * shown["mc_error"].to_numpy(), "inclusion"
    if (reach > 0).any():
        ends = np.clip([inclusion - reach, inclusion + reach], 0, 1)
        ax.hlines(positions, *ends, color="0.15", linewidth=1)
        label += ", with two Monte Carlo errors either side"
    ax.axvline(threshold, **_GUIDE)
    ax.set_yticks(positions, [literal(name) for name in shown["variable"]])
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xlabel=label)
    if len(shown) < len(table):
        ax.set_ylabel(f"the top {len(shown)} of {len(table):,} variables")
    return ax


def plot_inclusion_paths(
    paths: pd.DataFrame,
    selected: list[str],
    num_accepted: int,
    threshold: float,
    ax: "Axes | None" = None,
) -> "Axes":
    """A line a variable. Epsilon is spaced by the log of the count, as its low values crowd."""
    ax = axes_or_new(ax)
    epsilon, counts = (paths.index.get_level_values(level).to_numpy() for level in (0, 1))
    named, unnamed = selected[:_NUM_COLOURS], selected[_NUM_COLOURS:]
    lines, labels = [], []
    for names, colour, label in (
        (paths.columns.difference(selected), _PALE, "not selected"),
        (unnamed, "0.3", "also selected"),
    ):
        if len(names):
            lines.append(ax.plot(counts, paths[names].to_numpy(), color=colour, linewidth=0.6)[0])
            labels.append(label)
    coloured = [ax.plot(counts, paths[name], color=f"C{i}")[0] for i, name in enumerate(named)]
    ax.axhline(threshold, **_GUIDE)
    if num_accepted:
        ax.axvline(num_accepted, **_GUIDE)
    ax.set(xscale="log", ylim=(-0.02, 1.02), ylabel="inclusion")
    ticks = np.unique(
        abs(np.log(counts / np.geomspace(counts[0], counts[-1], 6)[:, None])).argmin(1)
    )
    ax.set_xticks(counts[ticks], [f"{epsilon[i]:.4g}\n({counts[i]:,})" for i in ticks])
    ax.set_xticks([], minor=True)
    ax.set_xlabel("epsilon (simulations accepted)")
    ax.invert_xaxis()
    labels = [literal(name, 20) for name in named] + labels[::-1]
    ax.legend(
        coloured + lines[::-1], labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    return ax


def plot_discrepancies(
    discrepancies: np.ndarray, accepted: np.ndarray, epsilon: float, ax: "Axes | None" = None
) -> "Axes":
    """A histogram in which the simulations at the indices `accepted` stand out."""
    ax = axes_or_new(ax)
    groups = [discrepancies[accepted], np.delete(discrepancies, accepted)]
    labels = [f"accepted ({len(groups[0]):,})", f"rejected ({len(groups[1]):,})"]
    ax.hist(groups, _bin_edges(discrepancies), stacked=True, color=["C0", _PALE], label=labels)
    ax.axvline(epsilon, label=f"epsilon = {epsilon:.4g}", **_GUIDE)
    ax.set(xlabel="discrepancy", ylabel="simulations")
    ax.margins(y=0.25)  # room for the legend
    ax.legend(frameon=False)
    return ax


def _bin_edges(values: np.ndarray, most: int = 50) -> list[float]:
    """A binary outcome gives few distinct values: as many in each bin keeps out false gaps."""
    distinct = np.unique(values)
    if not 2 < len(distinct) < len(values) / 4:
        return np.histogram_bin_edges(values, most).tolist()
    between = (distinct[1:] + distinct[:-1]) / 2
    return [distinct[0], *between[:: -(-len(between) // most)], distinct[-1]]
