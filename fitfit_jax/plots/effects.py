"""Effect curves, intervals by name, and the surface of an interaction."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.variable import MISSING_LEVEL
from fitfit_jax.plots.axes import PANELS_A_ROW, axes_or_new, panels, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LEVELS = 12
_FEW_VALUES = 8


def plot_effects(table: pd.DataFrame, label: str, axes: Any = None) -> np.ndarray:
    """A panel for each `variable`, with a colour for each `class`."""
    groups = list(table.groupby("variable", sort=False))
    axes = panels(axes, len(groups))
    for ax, (name, curves) in zip(axes, groups, strict=True):
        plot_effect(curves, ax).set_xlabel(wrapped(name, 30))
    for ax in axes[::PANELS_A_ROW]:
        ax.set_ylabel(label)
    if "class" in table and len(axes):
        add_legend(axes[0], table, len(axes[:PANELS_A_ROW]))
    return axes


def plot_effect(curves: pd.DataFrame, ax: "Axes") -> "Axes":
    """One variable: lines with bands over numbers and dates, and points with bars over levels."""
    parts = (
        [part for _, part in curves.groupby("class", sort=False)] if "class" in curves else [curves]
    )
    values = parts[0]["value"].tolist()
    is_missing = np.array([isinstance(value, str) and value == MISSING_LEVEL for value in values])
    known = [value for value, missing in zip(values, is_missing, strict=True) if not missing]
    if len(known) > 2 and all(map(_is_on_a_line, known)):
        _plot_lines(ax, parts, pd.Series(known).infer_objects(), is_missing)
    else:
        _plot_levels(ax, parts)
    ax.axhline(0, color="0.5", linewidth=0.8, zorder=0)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    return ax


def add_legend(ax: "Axes", table: pd.DataFrame, num_panels: int = 1) -> None:
    """Name the colours of the classes, above the figure."""
    from matplotlib.lines import Line2D

    names = [wrapped(name, 16, 2) for name in table["class"].unique()]
    keys = [Line2D([], [], color=f"C{index}", linewidth=3) for index in range(len(names))]
    ax.figure.legend(
        keys,
        names,
        loc="outside upper center",
        ncols=2 * num_panels + (max(map(len, names)) < 10),
        frameon=False,
        handlelength=1,
        columnspacing=1,
    )


def plot_ranges(
    table: pd.DataFrame, label: str, ax: "Axes | None" = None, width: float = 6.0
) -> "Axes":
    """A row for each name in the index, with its `mean` between `lower` and `upper`."""
    names = [wrapped(name, round(4.5 * width)) for name in table.index]
    lines = max((name.count("\n") + 1 for name in names), default=1)
    ax, rows = axes_or_new(ax, (width, 0.9 + len(table) * (0.12 + 0.17 * lines))), range(len(table))
    ax.hlines(rows, table["lower"], table["upper"], color="C0", linewidth=2, alpha=0.6)
    ax.plot(table["mean"], rows, "o", color="C0", markersize=5)
    ax.axvline(0, color="0.5", linewidth=0.8)
    ax.set_yticks(rows, names)
    ax.set_ylim(max(len(table), 1) - 0.5, -0.5)
    ax.set_xlabel(wrapped(label, 28))
    ax.locator_params(axis="x", nbins=round(width * 0.7))
    ax.grid(axis="x", alpha=0.25)
    return ax


def plot_surface(table: pd.DataFrame, label: str, ax: "Axes | None" = None) -> "Axes":
    """The index runs across, and the columns up. Cells with no points are grey."""
    ax = axes_or_new(ax, (5.5, 4.5))
    reach = np.nanmax(abs(table.to_numpy()), initial=0) or 1
    mesh = ax.pcolormesh(table.to_numpy().T, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.set_facecolor("0.8")
    ax.figure.colorbar(mesh, ax=ax, label=wrapped(label, 36))
    for axis, values in ((ax.xaxis, table.index), (ax.yaxis, table.columns)):
        shown = slice(None, None, -(-len(values) // MOST_LEVELS))
        axis.set_ticks(
            (np.arange(len(values)) + 0.5)[shown], [_short(v, len(values)) for v in values[shown]]
        )
        axis.set_label_text(wrapped(values.name, 32))
    ax.tick_params(axis="x", labelrotation=90)
    return ax


def _plot_lines(
    ax: "Axes", parts: list[pd.DataFrame], x: pd.Series, is_missing: np.ndarray
) -> None:
    if x.dtype.kind == "m":
        x = pd.Series(pd.TimedeltaIndex(x).total_seconds() / 86_400)
    for index, part in enumerate(parts):
        line, gap, colour = part[~is_missing], part[is_missing], f"C{index}"
        ax.fill_between(x, line["lower"], line["upper"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(x, line["mean"], color=colour, marker="o" * (len(x) <= _FEW_VALUES), markersize=4)
        if len(gap):
            beyond = x.max() + (x.max() - x.min()) * (0.14 + 0.02 * index)
            _plot_points(ax, [beyond], gap, colour)
            if not index:
                ax.text(
                    beyond,
                    1.01,
                    "missing",
                    transform=ax.get_xaxis_transform(),
                    ha="center",
                    va="bottom",
                    color="0.35",
                )
    if x.dtype.kind == "M":
        from matplotlib import dates

        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=4, integer=not (x % 1).any())


def _plot_levels(ax: "Axes", parts: list[pd.DataFrame]) -> None:
    count = len(parts[0])
    shown = np.unique(np.linspace(0, count - 1, min(count, MOST_LEVELS)).round().astype(int))
    for index, part in enumerate(parts):
        dodge = 0.6 * (index - (len(parts) - 1) / 2) / len(parts)
        _plot_points(ax, np.arange(count) + dodge, part, f"C{index}", 4 if count < 40 else 1.5)
    names = [_short(value, len(shown)) for value in parts[0]["value"].iloc[shown]]
    ax.set_xticks(shown, names, rotation=90 * (max(map(len, names)) * len(names) > 26))
    ax.set_xlim(-0.6, count - 0.4)


def _plot_points(ax: "Axes", x: Any, rows: pd.DataFrame, colour: str, size: float = 4) -> None:
    ax.vlines(x, rows["lower"], rows["upper"], color=colour, alpha=0.5, linewidth=size / 2)
    ax.plot(x, rows["mean"], "o", color=colour, markersize=size)


def _is_on_a_line(value: Any) -> bool:
    return isinstance(value, float | pd.Timestamp | pd.Timedelta)


def _short(value: Any, count: int) -> str:
    """A label for one of so many ticks."""
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
    return wrapped(value, 16, 2) if count <= 5 else wrapped(value, 20, 1)
