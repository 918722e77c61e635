"""The page's sections on what the selected variables do."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.display import rounded
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.plots.axes import axes_or_new
from fitfit_jax.plots.effects import MOST_LEVELS, add_legend, plot_effect, plot_ranges
from fitfit_jax.reports.figures import WIDTH
from fitfit_jax.reports.sections import Plot, Section, Table
from fitfit_jax.selection import wording
from fitfit_jax.selection.result import Selection

_MOST_PAIRS = 5
_LONGEST_PLOTTED_NAME = 36
_SCALES = {
    "probit": " The probit is a score that rises with the probability: from -1 to 1 is 16 to 84 %.",
    "log odds": " Log odds rise with a class's probability: 0.7 doubles its odds.",
    "log rate": " On that scale, 0.1 is about 10 %.",
    "log time": " On that scale, 0.1 is about 10 %.",
}


def effect_sections(result: Selection) -> Iterator[Section]:
    tables, kind = result.effect_tables(), OUTCOMES[result.outcome]
    if not tables:
        return
    curves = tables["effects"]
    of = f" of {result.classes[1]}" if result.outcome == "binary" and result.classes else ""
    reading = (
        f"Each plot shows how the predicted {kind.quantity}{of} moves as one variable changes "
        "and the other selected ones stay as they are. Zero is the average. "
        + "Bands and bars are 95 % intervals: the range that the data leave open. "
        * result.has_draws
        + "All the plots have one scale. "
        "They show what predicts the outcome, and not what causes it."
    )
    order = tables["importance"]["variable"] if "importance" in tables else result.selected
    plots = (_panel(curves, name, kind.quantity) for name in order)
    yield Section("What each variable does", (reading,), tuple(plots))
    if "importance" in tables and len(result.selected) > 1:
        yield _importance(result, tables["importance"].set_index("variable"))
    if len(tables.get("interactions", ())):
        yield _interactions(result, tables["interactions"], kind.additive_quantity)


def _panel(curves: pd.DataFrame, name: str, quantity: str) -> Plot:
    own, ends = curves[curves["variable"] == name], curves[["mean", "lower", "upper"]]
    levels = [value for value in own["value"].unique() if isinstance(value, str)]
    longest = min(max(map(len, levels)), 20) if len(levels) > 2 else 0

    def draw() -> Any:
        ax = plot_effect(
            own, axes_or_new(None, (3.4, 2.5 + 0.06 * longest * (longest * len(levels) > 26)))
        )
        ax.update_datalim([(0, ends.min().min()), (0, ends.max().max())], updatex=False)
        ax.autoscale_view(scalex=False)
        ax.set_ylabel(f"change in the\n{quantity}")
        if "class" in curves:
            add_legend(ax, curves)
        return ax

    caption = f"{MOST_LEVELS} of the {len(levels):,} levels are named." * (
        len(levels) > MOST_LEVELS
    )
    return Plot(draw, caption, name)


def _importance(result: Selection, table: pd.DataFrame) -> Section:
    label = f"rise in {result.path.loss.label} without it"
    reading = (
        "Each variable was left out in turn, and the others were fitted again. The more that "
        "took the predictions from the full model's, the more it matters. "
        f"{wording.loss_meaning(result)}"
    )
    cells = _with_intervals(table, label[0].upper() + label[1:])
    cells.insert(0, "Variable", [(name,) for name in table.index])
    # Names that a plot would cut short are left to the table.
    fits = max(map(len, table.index)) <= _LONGEST_PLOTTED_NAME
    plots = (Plot(partial(plot_ranges, table, label, width=WIDTH)),) * fits
    return Section("Which matter most", (reading,), plots, Table(cells, ("Variable",)), True)


def _with_intervals(table: pd.DataFrame, heading: str) -> pd.DataFrame:
    numbers = rounded(pd.concat([table["mean"], table["lower"], table["upper"]]))
    mean, lower, upper = np.reshape(numbers, (3, -1)).tolist()
    cells = pd.DataFrame(
        {heading: mean, "95 % interval": list(map("{} to {}".format, lower, upper))}
    )
    return cells if table["lower"].notna().all() else cells[[heading]]


def _interactions(result: Selection, pairs: pd.DataFrame, quantity: str) -> Section:
    shown = pairs.head(_MOST_PAIRS)
    reading = (
        "Two variables interact if what one does depends on the other. The strength is the "
        f"typical change in the {quantity} that their two plots above do not show."
        + _SCALES.get(quantity, "")
        + f" These are the strongest of {len(pairs):,} pairs." * (len(pairs) > len(shown))
    )
    first, second = shown.iloc[0][["first", "second"]]
    cells = _with_intervals(shown, "Strength")
    cells.insert(0, "Pair", list(zip(shown["first"], shown["second"], strict=True)))
    if result.has_draws:
        reading += " Where an interval reaches 0, there may be no interaction."
    caption = (
        "The strongest pair. Red is more than the sum of the two plots, and blue is less. "
        "Grey cells have no rows."
    )
    plot = Plot(
        lambda: result.plot_interaction(first, second, axes_or_new(None, (WIDTH, 3.9))), caption
    )
    stands_out = shown["mean"].iloc[0] > 0 and shown["lower"].iloc[0] != 0
    return Section(
        "Which act together", (reading,), (plot,) * bool(stands_out), Table(cells, ("Pair",)), True
    )
