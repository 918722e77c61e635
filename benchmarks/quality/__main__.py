"""Run every quality benchmark, or the named ones, and print a Markdown table."""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import fitfit_jax as ff
from benchmarks.quality import calibration, feynman, outcomes, tables
from fitfit_jax.models.bart import forests

Rows = Iterator[tuple[str, str]]


def with_error(values: pd.Series) -> str:
    return f"{values.mean():.3f} ({values.sem():.3f})"


def count(flags: pd.Series) -> str:
    return f"{flags.sum()} of {len(flags)}"


def equations(model: Any, seeds: range) -> Rows:
    for ratio in (1, 10):
        scores = feynman.scores(model, seeds[0], ratio)
        yield f"Feynman equations, F1, signal-to-noise {ratio}", with_error(scores)


def prediction(model: Any, seeds: range) -> Rows:
    for name, group in (("tuning", tables.TUNING), ("fresh", tables.FRESH)):
        ratios = tables.error_ratios(model, seeds[0], group)
        each = ", ".join(f"{table} {ratio:.2f}" for table, ratio in ratios.items())
        yield f"RMSE over BART's, {name} tables", f"{np.exp(np.log(ratios).mean()):.3f}: {each}"


def intervals(model: Any, seeds: range) -> Rows:
    for function in calibration.FUNCTIONS:
        found = calibration.loss_intervals(model, seeds, function)
        yield f"Loss interval covers, {function}", count(found["covers"])
        yield f"Stated over true loss, {function}", f"{found['ratio'].median():.2f}"


def mixing(model: Any, seeds: range) -> Rows:
    found = calibration.mixing(model, seeds[:5])
    yield "R-hat of f on the demo", with_error(found["rhat"])
    yield (
        "Effective draws of f on the demo",
        f"{found['ess'].mean():.0f} ({found['ess'].sem():.0f})",
    )


def stability(model: Any, seeds: range) -> Rows:
    found = tables.agreement(model, seeds[0], tables.TUNING)
    yield "Tables on which three seeds give one subset", count(found["same"])
    yield "Tables on which each seed names all that others select", count(found["named"])


def few_rows(model: Any, seeds: range) -> Rows:
    yield "Friedman's function, 100 rows, exact", count(calibration.exact_on_few_rows(model, seeds))


def other_outcomes(model: Any, seeds: range) -> Rows:
    return outcomes.comparisons(model, seeds[0])


def main() -> None:
    every = equations, prediction, intervals, mixing, stability, few_rows, other_outcomes
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(parts)}")
    parser.add_argument("--seed", type=int, default=9000, help="the defaults were chosen at 100")
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--hard-trees", action="store_true")
    parser.add_argument("--num-trees", type=int)
    parser.add_argument("--soft-k", type=float, nargs=2, help="a learned k's start and prior scale")
    given = parser.parse_args()
    if unknown := set(given.names) - set(parts):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    forests.SOFT_K = given.soft_k or forests.SOFT_K
    settings = {"num_trees": given.num_trees} if given.num_trees else {}
    model = (ff.Bart if given.hard_trees else ff.SoftBart).for_selection(**settings)

    warnings.simplefilter("ignore")
    print("| Measure | Result (standard error) |\n|---|---|")
    for name in given.names or parts:
        for measure, result in parts[name](model, range(given.seed, given.seed + given.samples)):
            print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main()
