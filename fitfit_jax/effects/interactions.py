"""What two variables do together beyond their own curves: second-order accumulated local effects.

They are measured on the scale on which the model adds effects up, such as the log of a rate.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitfit_jax.effects.curves import mean_changes
from fitfit_jax.effects.function import Function, summarised
from fitfit_jax.effects.grid import Grid

_NUM_STEPS = 8
_MOST_POINTS = 1000
_MOST_LEVELS = 32  # the commonest of a factor's
MAX_VARIABLES = 50


class Surface(NamedTuple):
    """`values` are versions x outputs x first's nodes x second's, which `shares` weigh."""

    first: Grid
    second: Grid
    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, function: Function, first: str, second: str) -> "Surface":
        if first == second:
            raise ValueError(f"An interaction needs two variables, but both are {first!r}.")
        function = function.on_at_most(_MOST_POINTS)
        pair = function.points.encoder.positions([first, second])
        grids = [_coarse_grid(function, index) for index in pair]
        one, other = (pd.DataFrame(np.transpose(grid.steps_taken())) for grid in grids)
        rows, *steps = one.merge(other, on=0).to_numpy().T
        shape = grids[0].num_steps, grids[1].num_steps
        if not len(rows):
            nodes = np.zeros(np.add(shape, 1))
            return cls(
                grids[0], grids[1], np.zeros((function.num_versions, 1, *nodes.shape)), nodes
            )

        corners = [
            (
                (-1) ** (a + b),
                {pair[0]: grids[0].nodes[steps[0] + a], pair[1]: grids[1].nodes[steps[1] + b]},
            )
            for a, b in itertools.product((0, 1), repeat=2)
        ]
        cells = steps[0] * shape[1] + steps[1]
        changes = mean_changes(function, rows, cells, shape[0] * shape[1], corners, additive=True)
        changes = changes.reshape(*changes.shape[:2], *shape)
        values = np.pad(changes.cumsum(axis=2).cumsum(axis=3), [(0, 0), (0, 0), (1, 0), (1, 0)])
        shares = _node_shares(grids, function.shares)
        return cls(grids[0], grids[1], _less_main_effects(values, shares), shares)

    @property
    def strength(self) -> np.ndarray:
        """The root mean square of the estimate, and how far each draw goes in its direction.

        A draw's own root mean square would count its roughness, and never come near zero.
        """
        products = np.mean(np.sum(self.values * self.values[0] * self.shares, axis=(2, 3)), axis=1)
        return products.clip(0) / (np.sqrt(products[0]) or 1)


def interaction_table(
    function: Function, variables: Iterable[str] | None, level: float
) -> pd.DataFrame:
    """One row for each pair, the strongest first."""
    names = function.points.names if variables is None else tuple(variables)
    if len(names) > MAX_VARIABLES:
        raise ValueError(
            f"There are {len(names):,} variables, and the limit for all their pairs is "
            f"{MAX_VARIABLES}. Name some as variables=."
        )
    pairs = pd.DataFrame(itertools.combinations(names, 2), columns=["first", "second"])
    strengths = [Surface.of(function, *pair).strength for pair in pairs.to_numpy()]
    table = pairs.join(summarised(np.reshape(strengths, (-1, function.num_versions)).T, level))
    return table.sort_values("mean", ascending=False, kind="stable", ignore_index=True)


def _coarse_grid(function: Function, index: int) -> Grid:
    points = function.points
    if len(points.encoder.variables[index].levels) > _MOST_LEVELS:
        points, levels = points.take(np.arange(len(points))), points.values[:, index]
        common = pd.Series(function.shares).groupby(levels).sum().nlargest(_MOST_LEVELS).index
        points.values[~np.isin(levels, common), index] = np.nan
    return Grid.of(points, index, function.shares, _NUM_STEPS)


def _node_shares(grids: list[Grid], shares: np.ndarray) -> np.ndarray:
    """Each point counts at its nearest node."""
    nearest = np.round([grid.position for grid in grids])
    is_known, found = ~np.isnan(nearest).any(axis=0), np.zeros([len(grid.nodes) for grid in grids])
    np.add.at(found, tuple(nearest[:, is_known].astype(int)), shares[is_known])
    return found


def _less_main_effects(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    first, second = np.indices(shares.shape).reshape(2, -1)
    mains = np.hstack([np.eye(shares.shape[0])[first], np.eye(shares.shape[1])[second]])
    root = np.sqrt(shares.reshape(-1, 1))
    fitted = mains @ (np.linalg.pinv(root * mains) * root.T)
    flat = values.reshape(-1, shares.size)
    return (flat - flat @ fitted.T).reshape(values.shape)
