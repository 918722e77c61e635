"""How the search's points are split, so that no surrogate is scored on copies of its own rows."""

import numpy as np

from fitfit_jax.data.clusters import first_rows, renumbered
from fitfit_jax.data.design import Design
from fitfit_jax.data.folds import assign_folds
from fitfit_jax.data.repeats import copies, is_table_of_cells

_AMPLE_POINTS = 2_000
_ENOUGH_CLUSTERS = 10

Split = tuple[np.ndarray, np.ndarray]  # each row's weight in training, and the points to score


def point_splits(
    points: Design, weights: np.ndarray, holds_out: bool, num_rows: int, seed: int
) -> tuple[np.ndarray, list[Split]]:
    """The points to put in at most `num_rows` rows, and their splits. The last trains on all."""
    every, groups = np.arange(len(weights)), copies(points)
    if is_table_of_cells(points, groups):
        # New points are these very cells. Repeated, they count as the many rows that they are.
        rows = np.tile(every, num_rows // len(every))
        return rows, [(weights[rows], every)]
    # Families take each row for an independent point, so one stands for its copies.
    weights = np.bincount(first_rows(groups), weights, len(weights))
    if not holds_out or groups.max() == 0:
        return every, [(weights, every)]
    if points.shared_effects is not None:
        joined = _joined(groups, renumbered(points.shared_effects.codes))
        groups = joined if joined.max() + 1 >= _ENOUGH_CLUSTERS else groups
    count = int(groups.max()) + 1
    num_folds = 3 if count >= _AMPLE_POINTS else min(5, count)  # two of three are then ample
    folds = assign_folds(len(every), num_folds, seed, groups=groups)
    held_out = [(weights * (folds != fold), every[folds == fold]) for fold in range(num_folds)]
    return every, [*held_out, (weights, every)]


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smallest groups that break up no group of either kind."""
    from scipy.sparse import coo_array, csgraph

    size = 2 * len(one)
    links = coo_array((np.ones(len(one)), (one, len(one) + other)), shape=(size, size))
    return renumbered(csgraph.connected_components(links, directed=False)[1][one])
