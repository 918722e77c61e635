"""The caller's rows as observations: counts expanded, duplicates merged, and copies clustered."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fitfit_jax.data import repeats
from fitfit_jax.data.clusters import Clusters, first_rows, row_groups
from fitfit_jax.data.declared_clusters import with_clusters
from fitfit_jax.data.design import Design
from fitfit_jax.data.encoder import encode
from fitfit_jax.data.response import Response, repeat_rows
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.bart.tree_sum import TreeSum

_MOST_EXPANDED = 1_000_000


@dataclass(frozen=True, eq=False)
class Training:
    """Rows, their weights and, in `design`, their clusters.

    `stands_for` is, for each of the caller's rows, the row here that stands for it.
    """

    design: Design
    response: Response
    weights: np.ndarray
    stands_for: np.ndarray
    is_merged: bool = False  # whether the weights count duplicates

    @classmethod
    def of(cls, design: Design, response: Response, weights: np.ndarray, stage: Any) -> "Training":
        """For our own forests, whole weights are counts, and give what the expanded rows give.

        Other models keep the caller's rows, as they may not take weights.
        """
        rows, groups = np.arange(design.num_rows), repeats.copies(design)
        if design.clusters is not None and design.shared_effects is None:
            return cls(design, response, weights, rows)
        is_cells = repeats.is_table_of_cells(design, groups)
        if design.clusters is not None:
            groups = row_groups(groups, design.clusters.codes)
        observed = row_groups(*response.columns.values())
        twins = row_groups(groups, observed)
        is_counted = not (weights % 1).any()
        counts = weights if is_counted else 1.0 * (weights > 0)

        is_merged = False
        if isinstance(stage, TreeSum) and not (is_cells and twins.max() == groups.max()):
            if is_merged := repeats.are_duplicates(groups, twins, observed, counts):
                rows = first_rows(twins)
                total = np.bincount(rows, weights, len(rows))
                response, weights = OUTCOMES[response.outcome].merged(response, total)
            elif is_counted and weights.max() > 1 and weights.sum() <= _MOST_EXPANDED:
                rows = np.where(weights > 0, weights.cumsum() - weights, -1).astype(int)
                design, response, weights = repeat_rows(design, response, weights)
        if design.clusters is None and not is_cells:
            design = replace(design, clusters=_clusters_of_copies(design, weights > 0))
        return cls(design, response, weights, rows, is_merged)

    def take(self, rows: np.ndarray) -> "Training":
        """Some of the rows here, which stand only for themselves."""
        own = self.design.take(rows), self.response.take(rows), self.weights[rows]
        return Training(*own, np.arange(len(rows)), self.is_merged)

    def weights_for(self, stage: Any, seed: int) -> np.ndarray:
        """A row that stands for w duplicates may be the mean of w observations, or just one.

        Its error variance then goes as 1 / w, or not at all. The errors of a brief fit say which.
        """
        used = self.weights > 0
        if not (self.is_merged and np.ptp(self.weights[used])):
            return self.weights
        even = used * self.weights[used].mean()
        pilot = stage.brief().sample(self.design, self.response, weights=even, seed=seed)
        errors = self.response.values[used] - pilot.predict(self.design.take(used))
        slope = np.polyfit(np.log(self.weights[used]), np.log(errors**2 + 1e-300), 1)[0]
        return self.weights if slope < -1 / 2 else even

    @property
    def num_merged(self) -> int:
        """How many of the caller's rows only repeated an earlier one."""
        present = self.stands_for[self.stands_for >= 0]
        return len(present) - len(np.unique(present))

    def labels_of(self, rows: np.ndarray, labels: pd.Index) -> tuple[Any, ...]:
        """The labels of all the caller's rows for which these stand."""
        return tuple(labels[np.isin(self.stands_for, rows)].tolist())


def read_table(X: Any, clusters: Any, stage: Any, wanted: Collection[str] = ()) -> Design:
    """X with its clusters: those given or, for a model that pools factors, any that it shows."""
    design = encode(with_clusters(X, clusters))
    pools = isinstance(stage, TreeSum) and stage.pool_factors and stage.split_weights is None
    return repeats.with_units(design, wanted) if pools and design.clusters is None else design


def _clusters_of_copies(design: Design, used: np.ndarray) -> Clusters | None:
    """Where most rows have a copy, the copies may share more than x: a site, a batch, a run."""
    groups = repeats.copies(design)
    if groups.max() + 1 == len(groups):
        return None
    has_copy = np.bincount(groups, used)[groups[used]] > 1
    return Clusters(groups, origin="copies", have_effects=bool(has_copy.mean() > 1 / 2))
