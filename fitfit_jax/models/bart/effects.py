"""Posterior draws of random intercepts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import read_levels
from fitfit_jax.data.clusters import constant_within
from fitfit_jax.data.design import Design


@dataclass(frozen=True, eq=False, repr=False)
class RandomEffects:
    """The intercepts of clusters, or of a factor's levels: in the units of y, or of the probit.

    `name` is the column that held the labels, if one did. `values` is draws x labels, chain after
    chain, and `sd`, that between groups, is chains x draws. If each of some `classes` has its own,
    they come class after class within each draw.
    """

    name: str | None
    labels: tuple[str, ...]
    values: np.ndarray
    sd: np.ndarray
    classes: tuple | None = None

    def __repr__(self) -> str:
        return f"RandomEffects({self.name!r}, {len(self.labels):,} labels, sd {self.sd.mean():.4g})"

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """One row a label: the mean of its intercept, and an equal-tailed interval."""
        index = pd.Index(self.labels, name=self.name)
        if self.classes:
            index = pd.MultiIndex.from_product([self.classes, index], names=["class", self.name])
        values = self.values.reshape(-1, len(index)) if self.classes else self.values
        lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
        columns = {"mean": values.mean(axis=0, dtype=float), "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index)

    def positions(self, labels: pd.Series) -> np.ndarray:
        """Where each row's label stands among ours; -1 if it is missing or was never seen."""
        cells = read_levels(labels, "clusters")
        known = {label: position for position, label in enumerate(self.labels)}
        found = np.array([*(known.get(level, -1) for level in cells.levels), -1])
        return found[np.nan_to_num(cells.values, nan=-1).astype(int)]

    def at(self, positions: np.ndarray) -> tuple[Any, Any]:
        """Draws x rows of the known intercepts, and of the variance of those that are not."""
        is_known = positions >= 0
        if not is_known.any():
            return 0.0, self.sd.reshape(-1, 1) ** 2
        return self.values[:, positions] * is_known, self.sd.reshape(-1, 1) ** 2 * ~is_known

    def take(self, draws: Any) -> "RandomEffects":
        return replace(self, values=self.values[draws], sd=self.sd.ravel()[None, draws])


def design_effects(
    design: Design, weights: np.ndarray, effects: RandomEffects | None, noise: float
) -> dict[str, float]:
    """Kish's ratio of variances, for the variables that are constant within clusters.

    `noise` is the variance of a row.
    """
    if effects is None or design.clusters is None:
        return {}
    size = weights.sum() / design.clusters.count(weights > 0)
    names = np.array(design.names)[constant_within(design.clusters.codes, design.values)]
    return dict.fromkeys(names.tolist(), float(1 + size * np.mean(effects.sd**2) / noise))
