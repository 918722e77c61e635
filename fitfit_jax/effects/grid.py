"""The values of one variable at which its effect is measured, and the steps between them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitfit_jax.data.cells import Cells, decode
from fitfit_jax.data.design import Design
from fitfit_jax.data.variable import MISSING_LEVEL, Variable

_MOST_NEIGHBOURS = 32  # other variables, by which levels are put in order


class Grid(NamedTuple):
    """`nodes` are observed values. `position` is where each point lies among them: between two, or
    NaN if it is missing. Step s goes from node s to node s + 1."""

    variable: Variable
    nodes: np.ndarray
    position: np.ndarray

    @classmethod
    def of(cls, points: Design, index: int, shares: np.ndarray, num_steps: int) -> "Grid":
        variable, values = points.encoder.variables[index], points.values[:, index]
        is_known = ~np.isnan(values)
        nodes = np.unique(values[is_known])
        if variable.is_nominal:
            nodes = _alike_together(points, index, nodes)
        elif len(nodes) > num_steps + 1 and not variable.is_factor:
            nodes = _spread_out(values[is_known], shares[is_known], num_steps)
        if not len(nodes):
            return cls(variable, np.zeros(1), values)
        order = np.argsort(nodes)
        return cls(
            variable, nodes, np.where(is_known, np.interp(values, nodes[order], order), np.nan)
        )

    @property
    def num_steps(self) -> int:
        return len(self.nodes) - 1

    def steps_taken(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and a step near each. A level is next to the steps on both sides of it."""
        rows = np.flatnonzero(~np.isnan(self.position))
        steps = np.ceil(self.position[rows]).astype(int) - 1
        if (self.position[rows] % 1).any():
            return rows, steps.clip(0)
        rows, steps = np.tile(rows, 2), np.append(steps, steps + 1)
        is_real = (steps >= 0) & (steps < self.num_steps)
        return rows[is_real], steps[is_real]

    def node_shares(self, shares: np.ndarray) -> np.ndarray:
        """Weights on the nodes that give the mean, over the points, of a line through them."""
        is_known, count = ~np.isnan(self.position), len(self.nodes)
        part, below = np.modf(self.position[is_known])
        lower, weights = below.astype(int), shares[is_known]
        upper = np.minimum(lower + 1, count - 1)
        return np.bincount(lower, weights * (1 - part), count) + np.bincount(
            upper, weights * part, count
        )

    def labels(self) -> list[Any]:
        """The nodes as the caller's table would hold them."""
        variable = self.variable
        if variable.is_factor:
            # Floats stand for numbers on a line, so a level that was one is given as text.
            names = zip(variable.levels, (*variable.originals, MISSING_LEVEL), strict=False)
            shown = [name if isinstance(level, float) else level for name, level in names]
            return [shown[int(code)] for code in self.nodes]
        return np.asarray(decode(Cells(variable.kind, self.nodes)).astype(object)).tolist()


def _spread_out(values: np.ndarray, shares: np.ndarray, num_steps: int) -> np.ndarray:
    """Quantiles, and more values in a long tail, where one step would carry a point far away."""
    nodes = np.unique(
        np.quantile(values, np.linspace(0, 1, num_steps + 1), weights=shares, method="inverted_cdf")
    )
    even, spacing = np.linspace(nodes[0], nodes[-1], num_steps + 1, retstep=True)
    is_wide = (
        np.diff(nodes)[np.searchsorted(nodes, even[1:-1]) - 1] > 2 * spacing if spacing else []
    )
    return np.union1d(nodes, [values[abs(values - at).argmin()] for at in even[1:-1][is_wide]])


def _alike_together(points: Design, index: int, levels: np.ndarray) -> np.ndarray:
    """Levels in order along the main way in which their other variables differ (Apley and Zhu)."""
    others = np.delete(points.values, index, axis=1)[:, :_MOST_NEIGHBOURS]
    if len(levels) < 3 or not others.size:
        return levels
    ranks = pd.DataFrame(others).rank(pct=True).fillna(0.5)
    means = ranks.groupby(points.values[:, index]).mean().to_numpy()
    means = means - means.mean(axis=0)
    return levels[np.argsort(np.linalg.svd(means, full_matrices=False)[0][:, 0], kind="stable")]
