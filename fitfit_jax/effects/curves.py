"""Each variable's effect as a curve: accumulated local effects, or partial dependence."""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np
import pandas as pd

from fitfit_jax.data.checks import check_choice
from fitfit_jax.data.variable import MISSING_LEVEL
from fitfit_jax.effects.function import Function, summarised
from fitfit_jax.effects.grid import Grid

Method = Literal["accumulated", "partial"]

_NUM_STEPS = 20
_MOST_POINTS = {"accumulated": 5000, "partial": 1000}
_MOST_PAIRS = 50_000  # of a point and a level, for partial dependence


def effect_table(
    function: Function, variables: Iterable[str] | str | None, method: Method, level: float
) -> pd.DataFrame:
    """One row for each value of each variable, and for each class."""
    check_choice("method", method, get_args(Method))
    function, encoder = function.on_at_most(_MOST_POINTS[method]), function.points.encoder
    if variables is None:
        variables = encoder.names
    names = [variables] if isinstance(variables, str) else variables
    tables = [_curve(function, index, method, level) for index in encoder.positions(names)]
    columns = ["variable", "value", *["class"] * bool(function.classes), "mean", "lower", "upper"]
    return (
        pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)
    )


def mean_changes(
    function: Function,
    rows: np.ndarray,
    cells: np.ndarray,
    num_cells: int,
    corners: list[tuple[int, dict[int, np.ndarray]]],
    additive: bool = False,
) -> np.ndarray:
    """Versions x outputs x cells: each cell's mean, over its rows, of a signed sum of f at corners.

    The rows are only a sample of their kind, so each draw weighs them by a Bayesian bootstrap.
    """
    rng, totals, masses = np.random.default_rng(0), 0.0, 0.0
    luck = rng.standard_exponential((function.num_versions, len(function.shares)), np.float32)
    luck[0] = 1
    signs = [sign for sign, _ in corners]
    for parts in zip(*(function.changed(rows, at, additive) for _, at in corners), strict=True):
        own = parts[0][0]
        change = sum(sign * f for sign, (_, f) in zip(signs, parts, strict=True))
        weights = luck[:, None, rows[own]] * function.shares[rows[own]]
        members = 1.0 * (cells[own, None] == np.arange(num_cells))
        totals += np.tensordot(change * weights, members, 1)
        masses += np.tensordot(weights, members, 1)
    return np.divide(totals, np.maximum(masses, 1e-300))


def _curve(function: Function, index: int, method: Method, level: float) -> pd.DataFrame:
    grid = Grid.of(function.points, index, function.shares, _NUM_STEPS)
    labels, shares = grid.labels(), grid.node_shares(function.shares)
    has_gaps = bool(np.isnan(grid.position).any())
    if has_gaps:
        labels, shares = [*labels, MISSING_LEVEL], np.append(shares, 1 - shares.sum())
    curve = (_accumulated if method == "accumulated" else _partial)(function, index, grid, has_gaps)
    curve -= (curve @ shares)[..., None]

    order = np.arange(len(labels))
    if grid.variable.is_nominal:
        order = np.argsort(curve[0, -1], kind="stable")
    elif grid.variable.is_factor:
        order = np.argsort(np.append(grid.nodes, [np.inf] * has_gaps))
    table = summarised(curve[..., order].reshape(len(curve), -1), level)
    values = pd.Series([labels[at] for at in order] * curve.shape[1], dtype=object)
    if function.classes:
        table["class"] = [name for name in function.classes for _ in order]
    return table.assign(variable=grid.variable.name, value=values)


def _accumulated(function: Function, index: int, grid: Grid, has_gaps: bool) -> np.ndarray:
    """Apley and Zhu (2020). Rows with a missing value step to it from the middle node."""
    (rows, steps), middle = grid.steps_taken(), grid.num_steps // 2
    gaps = np.flatnonzero(np.isnan(grid.position))
    start = np.append(grid.nodes[steps], np.full(len(gaps), grid.nodes[middle]))
    end = np.append(grid.nodes[steps + 1], np.full(len(gaps), np.nan))
    rows, cells = np.append(rows, gaps), np.append(steps, np.full(len(gaps), grid.num_steps))
    if not len(rows):
        return np.zeros((function.num_versions, function.num_outputs, 1))
    changes = mean_changes(
        function, rows, cells, len(grid.nodes), [(1, {index: end}), (-1, {index: start})]
    )
    curve = np.concatenate([0 * changes[..., :1], changes[..., :-1].cumsum(axis=-1)], axis=-1)
    return np.dstack([curve, curve[..., middle] + changes[..., -1]]) if has_gaps else curve


def _partial(function: Function, index: int, grid: Grid, has_gaps: bool) -> np.ndarray:
    nodes = np.append(grid.nodes, [np.nan] * has_gaps)
    function = function.on_at_most(max(_MOST_PAIRS // len(nodes), 2))
    cells, rows = np.divmod(np.arange(len(nodes) * len(function.shares)), len(function.shares))
    return mean_changes(function, rows, cells, len(nodes), [(1, {index: nodes[cells]})])
