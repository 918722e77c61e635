"""Simulations whose truth is known: loss intervals, mixing, and recovery from few rows."""

from typing import Any

import numpy as np
import pandas as pd

import fitfit_jax as ff
from fitfit_jax.data.simulate import Simulation


def weak_left_out(seed: int) -> Simulation:
    """Friedman's function, and five more variables that are each too weak to be selected."""
    X, y, f, truth = ff.simulate.friedman(500, 20, seed=seed, noise=2)
    weak = 0.8 * (X.iloc[:, 5:10] - 0.5).sum(axis=1).to_numpy()
    return Simulation(X, y + weak, f + weak, truth)


FUNCTIONS = {
    "smooth": lambda seed: ff.simulate.friedman(500, 20, seed=seed, noise=2),
    "steps": lambda seed: ff.simulate.tree_shaped(500, 20, seed=seed),
    "weak variables left out": weak_left_out,
}


def loss_intervals(model: Any, seeds: range, function: str) -> pd.DataFrame:
    """Whether the selected subset's 95 % interval holds its true loss, and stated over true."""
    rows = []
    for seed in seeds:
        X, y, f, _ = FUNCTIONS[function](seed)
        result = ff.select(X, y, model=model)
        low, stated, high = np.quantile(result.loss.values[:, result.position], [0.025, 0.5, 0.975])
        true = np.sqrt(np.mean((f - result.path.fits[result.position]) ** 2))
        rows.append({"covers": low <= true <= high, "ratio": stated / true})
    return pd.DataFrame(rows)


def mixing(model: Any, seeds: range) -> pd.DataFrame:
    """R-hat and effective size of f at the median point, on the table of `fitfit demo`."""
    results = (ff.select(*ff.simulate.friedman(500, seed=s)[:2], model=model) for s in seeds)
    return pd.DataFrame([r.diagnostics.table().loc["f, median point"] for r in results])


def exact_on_few_rows(model: Any, seeds: range) -> pd.Series:
    tables = (ff.simulate.friedman(100, seed=seed) for seed in seeds)
    return pd.Series(
        [set(ff.select(X, y, model=model).selected) == set(truth) for X, y, _, truth in tables]
    )
