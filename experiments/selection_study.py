"""Selection quality of seven methods on fifteen scenarios. Run it again to resume it."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib import pyplot

import fitfit_jax as ff
from experiments.methods import METHODS
from experiments.outputs import Outputs, command

SCENARIOS = [replace(s, num_rows=300, num_columns=20) for s in ff.SCENARIOS.values()]
# One quick model is fitted to every selection, so that the losses compare the selections alone.
REFIT = ff.Bart(num_trees=50, num_warmup=200, num_draws=300, num_chains=1)
MEASURES = {"f1": ("F1", 2), "size": ("Size", 1), "excess_loss": ("Excess loss", 3)}


def defeats(table: pd.DataFrame) -> pd.DataFrame:
    """Where a method beats the default by more than two standard errors, paired by data set."""
    cells = table.set_index(["method", "scenario", "replicate"])
    merit = cells[["f1", "excess_loss"]] * [1, -1]
    leads = (merit - merit.loc["default"]).rename_axis(columns="measure").stack()
    groups = leads.groupby(["scenario", "method", "measure"])
    found = groups.agg(lead="mean", lead_se="sem").reset_index()
    return found[found["lead"] > 2 * found["lead_se"]]


def as_markdown(summary: pd.DataFrame) -> str:
    """The tables of docs/studies.md: each mean, with its standard error in brackets."""
    scenarios, methods = (summary.index.unique(level) for level in (0, 1))
    lines = []
    for measure, (label, digits) in MEASURES.items():
        lines += [f"| {label} | {' | '.join(methods)} |", "|---" + "|--:" * len(methods) + "|"]
        for scenario in scenarios:
            pairs = summary.loc[scenario][[measure, f"{measure}_se"]].to_numpy()
            cells = [f"{mean:.{digits}f} ({error:.{digits}f})" for mean, error in pairs]
            lines.append(f"| {scenario} | {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def plot(summary: pd.DataFrame) -> np.ndarray:
    """Means with two standard errors, one row a scenario."""
    _, axes = pyplot.subplots(1, 3, figsize=(13, 10), sharey=True, layout="constrained")
    scenarios, methods = (summary.index.unique(level) for level in (0, 1))
    for ax, (measure, (label, _)) in zip(axes, MEASURES.items(), strict=True):
        unit = summary.xs("default", level=1)[measure] if measure == "excess_loss" else 1
        for number, method in enumerate(methods):
            rows = summary.xs(method, level=1)
            heights = np.arange(len(rows)) + 0.7 * (number + 0.5) / len(methods) - 0.35
            errors = 2 * rows[f"{measure}_se"] / unit
            ax.errorbar(rows[measure] / unit, heights, xerr=errors, fmt="o", ms=4, label=method)
        for row in range(0, len(scenarios), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        ax.set_xlabel(label + (", over the default's" if measure == "excess_loss" else ""))
    axes[0].set_yticks(range(len(scenarios)), scenarios)
    axes[0].set_ylim(len(scenarios) - 0.5, -0.5)
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    return axes


def run(replicates: int, seed: int, out: Outputs) -> None:
    warnings.simplefilter("ignore", ff.SelectionWarning)
    folder = out.folder / "cells"
    table = ff.run_study(SCENARIOS, METHODS, replicates, folder=folder, refit=REFIT, seed=seed)
    summary = ff.summarise_study(table)
    shown = summary.filter(regex="^(f1|size|excess_loss)|^seconds$")
    out.table("summary", shown.reset_index())
    out.table("defeats", defeats(table))
    out.figure("summary", plot(summary))
    (out.folder / "summary.md").write_text(as_markdown(summary))


if __name__ == "__main__":
    parser = command("selection_study", __doc__)
    parser.add_argument("--replicates", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2027)
    run(**vars(parser.parse_args()))
