"""Which rows a simulation trains on, and how its errors on the others make a distance."""

import functools
from dataclasses import dataclass

import numpy as np

from fitfit_jax.data.clusters import constant_within, group_means, renumbered
from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.outcomes import OUTCOMES


@dataclass(frozen=True, eq=False)
class Splitter:
    """Only the `used` rows take part. A cluster is never divided."""

    design: Design
    response: Response
    used: np.ndarray

    def training(self, rng: np.random.Generator, share: float) -> np.ndarray:
        """Flag the training rows. Each class gives its share, but never all."""
        chosen = np.zeros(self._units.max() + 1, bool)
        for units in self._strata:
            count = min(round(share * len(units)), len(units) - 1)
            chosen[rng.permutation(units)[:count]] = True
        return chosen[self._units] & self.used

    def distance(self, errors: np.ndarray, rows: np.ndarray) -> float:
        """Euclidean. A cluster's mean error counts for as many rows as it is worth."""
        if self.design.shared_effects is None:
            # Not `norm`: BLAS threads would tie the rounding to the number of cores.
            return float(np.sqrt(np.sum(errors**2)))
        units = renumbered(self._units[rows])
        sizes = np.bincount(units)
        means = np.bincount(units, errors) / sizes
        between = np.sum(means**2 * sizes / (1 + sizes * self._variance_ratio))
        within = np.sum((errors - means[units]) ** 2) * self._varies_within
        # Large clusters make the number of held-out rows vary, which is no merit of a forest.
        return float(np.sqrt((between + within) * self.used.sum() / len(rows)))

    @functools.cached_property
    def _units(self) -> np.ndarray:
        clusters = self.design.clusters
        return np.arange(len(self.used)) if clusters is None else renumbered(clusters.codes)

    @functools.cached_property
    def _strata(self) -> list[np.ndarray]:
        units = self._units[self.used]
        if self.design.shared_effects is not None:
            return [np.unique(units)]
        units, first = np.unique(units, return_index=True)
        labels = OUTCOMES[self.response.outcome].strata(self.response.take(self.used))[first]
        return [units[labels == label] for label in np.unique(labels)]

    @functools.cached_property
    def _varies_within(self) -> bool:
        return not constant_within(self._units, self.design.values).all()

    @functools.cached_property
    def _variance_ratio(self) -> float:
        """Of y between clusters over y within them, by the analysis of variance."""
        units = renumbered(self._units[self.used])
        y = OUTCOMES[self.response.outcome].trends(self.response.take(self.used))[0]
        means = group_means(units, y, np.ones(len(y)))
        within = np.sum((y - means[units]) ** 2) / max(len(y) - len(means), 1)
        between = means.var() - within * np.mean(1 / np.bincount(units))
        return float(max(between, 0) / max(within, 1e-6 * y.var(), 1e-300))
