"""How the search's points are split, so that no surrogate is scored on copies of its own rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitfit_jax.data.clusters import first_rows, renumbered
from fitfit_jax.data.design import Design
from fitfit_jax.data.folds import assign_folds
from fitfit_jax.data.repeats import copies, is_table_of_cells
from fitfit_jax.selection.search.companions import can_stand_in, companions_of
from fitfit_jax.selection.search.sample import Sample

_AMPLE_POINTS = 2_000
_ENOUGH_CLUSTERS = 10


class Split(NamedTuple):
    weights: np.ndarray  # of each row in training
    scored: np.ndarray  # positions of points
    number: int = 0


class Splits(NamedTuple):
    """The rows that surrogates learn from: the points, and then any companions of theirs.

    In each list, the last split trains the surrogate that is kept, and the others are folds.
    `accompanied` is empty if there are no companions.
    """

    design: Design
    target: np.ndarray
    alone: Sequence[Split]
    accompanied: Sequence[Split] = ()


def scored_once(splits: Sequence[Split]) -> Sequence[Split]:
    """Those that score each point once: the folds, or else the one split."""
    return splits[:-1] or splits


def split_points(sample: Sample, holds_out: bool, num_rows: int, seed: int, fit: object) -> Splits:
    """In at most `num_rows` rows. Companions get their values from `fit`."""
    points, target, weights = sample.design, sample.target, sample.shares * len(sample.shares)
    every, groups = np.arange(len(weights)), copies(points)
    if is_table_of_cells(points, groups):
        # New points are these very cells. Repeated, they count as the many rows that they are.
        rows = np.tile(every, num_rows // len(every))
        return Splits(points.take(rows), target[rows], [Split(weights[rows], every)])
    # Families take each row for an independent point, so one stands for its copies.
    weights = np.bincount(first_rows(groups), weights, len(weights))
    if not holds_out or groups.max() == 0:
        return Splits(points, target, [Split(weights, every)])
    if points.shared_effects is not None:
        joined = _joined(groups, renumbered(points.shared_effects.codes))
        groups = joined if joined.max() + 1 >= _ENOUGH_CLUSTERS else groups

    more = companions_of(points, np.flatnonzero(weights), fit, num_rows - len(every), seed)
    count = int(groups.max()) + 1
    # With this many rows, two thirds of them are enough.
    num_folds = min(3 if more or count >= _AMPLE_POINTS else 5, count)
    folds = assign_folds(len(every), num_folds, seed, groups=groups)
    alone = [Split(weights * (folds != k), every[folds == k], k) for k in range(num_folds)]
    alone.append(Split(weights, every, num_folds))
    if not more:
        return Splits(points, target, alone)

    if can_stand_in(points, weights, len(more.parent)):
        accompanied = [Split(np.append(0 * weights, weights[more.parent]), every)]
    else:
        rows = np.append(every, more.parent)
        accompanied = [split._replace(weights=split.weights[rows]) for split in alone]
    design = Design(points.encoder, np.vstack([points.values, more.values]))
    return Splits(design, np.concatenate([target, more.target]), alone, accompanied)


def _joined(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The smallest groups that break up no group of either kind."""
    from scipy.sparse import coo_array, csgraph

    size = 2 * len(one)
    links = coo_array((np.ones(len(one)), (one, len(one) + other)), shape=(size, size))
    return renumbered(csgraph.connected_components(links, directed=False)[1][one])
