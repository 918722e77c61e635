"""Clustered rows as independent comparisons: of rows within a cluster, and of whole clusters."""

from typing import NamedTuple

import numpy as np

from fitfit_jax.data.clusters import Clusters, constant_within, group_means, renumbered
from fitfit_jax.data.ranks import normal_scores


class Comparison(NamedTuple):
    """Units that are independent, but for a mean of their own in each of the `blocks`."""

    values: np.ndarray  # units x columns
    y: np.ndarray
    weights: np.ndarray
    blocks: np.ndarray

    def centred(self, values: np.ndarray) -> np.ndarray:
        if not self.blocks.any():
            return values - (self.weights / self.weights.sum()).astype(values.dtype) @ values
        return values - group_means(self.blocks, values, self.weights)[self.blocks]


def comparisons(rows: Comparison, clusters: Clusters | None) -> list[Comparison]:
    """No cluster may cross the blocks of `rows`."""
    if clusters is None or not (clusters.have_effects or clusters.origin == "copies"):
        return [rows]
    codes = renumbered(clusters.codes)
    first = np.unique(codes, return_index=True)[1]
    values, y = (group_means(codes, v, rows.weights) for v in (rows.values, normal_scores(rows.y)))
    between = Comparison(
        values, y, group_means(codes, rows.weights, np.ones(len(codes))), rows.blocks[first]
    )
    if constant_within(codes, rows.values).all():
        return [between]
    return [rows._replace(blocks=codes), between]
