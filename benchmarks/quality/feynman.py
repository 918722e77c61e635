"""Recover the variables of physical laws among many useless ones, in the design of Ye and Li."""

from typing import Any

import numpy as np
import pandas as pd

import fitfit_jax as ff
from benchmarks.harness import reference_file

NUM_ROWS, NUM_COPIES = 500, 50
_FUNCTIONS = {name: getattr(np, name) for name in ("exp", "sqrt", "pi", "sin", "cos", "tanh")}
_FUNCTIONS |= {"arcsin": np.arcsin, "arccos": np.arccos, "ln": np.log, "log": np.log}


def equations() -> pd.DataFrame:
    return pd.read_csv(reference_file("feynman.csv"))


def table(formula: str, ranges: str, ratio: float, rng: np.random.Generator) -> tuple:
    """X, y and the names of the true variables. `ratio` is the variance of f over the noise's."""
    limits = {name: map(float, ends) for name, *ends in (r.split(":") for r in ranges.split())}
    blocks = {name: rng.uniform(*ends, (1 + NUM_COPIES, NUM_ROWS)) for name, ends in limits.items()}
    f = eval(formula, {"__builtins__": {}}, _FUNCTIONS | {k: v[0] for k, v in blocks.items()})
    X = pd.DataFrame({f"{k} {i}": row for k, v in blocks.items() for i, row in enumerate(v)})
    y = f + f.std() / ratio**0.5 * rng.normal(size=NUM_ROWS)
    return X.iloc[:, rng.permutation(X.shape[1])], y, {f"{name} 0" for name in blocks}


def scores(model: Any, seed: int, ratio: float) -> pd.Series:
    """The F1 of each equation."""
    found = {}
    for index, name, formula, ranges in equations().itertuples():
        X, y, truth = table(formula, ranges, ratio, np.random.default_rng([seed, index]))
        selected = set(ff.select(X, y, model=model).selected)
        found[name] = 2 * len(selected & truth) / (len(selected) + len(truth))
    return pd.Series(found)
