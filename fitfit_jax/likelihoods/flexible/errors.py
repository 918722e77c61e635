"""Posterior draws of flexible errors."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.flexible.shape import SHARES
from fitfit_jax.likelihoods.normal import even_normals
from fitfit_jax.likelihoods.protocol import Errors
from fitfit_jax.terms.forest.boxes import BoxSums
from fitfit_jax.terms.forest.prediction import draws_at, mean_at

_WILD_SCALE = 30  # ranges of y: so vague that the end of a long tail is seldom taken for wild


def wild_density(y: Any) -> Any:
    """A Cauchy, in the sampler's units. It ignores x, so a wild row says nothing of f."""
    return _WILD_SCALE / np.pi / (_WILD_SCALE**2 + y**2)


@dataclass(frozen=True, eq=False, kw_only=True)
class FlexibleErrors(Errors):
    """`sigma` is the root mean square error of the rows that are not wild.

    `means` and `sds` are draws x components. `wild_law` is the centre and range of y.
    """

    sigma: np.ndarray
    log_spread: BoxSums
    means: np.ndarray
    sds: np.ndarray
    wild_share: np.ndarray
    wild_law: tuple[float, float]
    wild_rows: np.ndarray

    def chain(self, index: int) -> Self:
        num_chains, length = self.sigma.shape
        first = range(num_chains)[index] * length
        own = slice(first, first + length)
        return replace(
            super().chain(index),
            log_spread=self.log_spread.take(own),
            means=self.means[own],
            sds=self.sds[own],
            wild_share=self.wild_share[own],
        )

    def wild(self) -> np.ndarray:
        return self.wild_rows

    def with_wild(self, rows: np.ndarray) -> Self:
        return replace(self, wild_rows=rows)

    def wild_chance(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        """The probability that each new row is wild, given draws of f."""
        total = np.exp(self.log_prob(y, f, points, weights)).mean(axis=0)
        return self.wild_share.mean() * self._wild_density(y) / total

    def spread_inclusion(self, num_variables: int) -> np.ndarray:
        used = np.zeros((len(self.means), num_variables + 1), bool)
        np.put_along_axis(used, self.log_spread.split_variables(num_variables), True, axis=1)
        return used[:, :-1].mean(axis=0)

    def relative_variance(self, points: Design) -> np.ndarray:
        centred = replace(self.log_spread, constant=np.zeros(len(self.means)))
        return np.exp(2 * mean_at(centred, points))

    @property
    def median(self) -> float:
        """Of the errors, at their usual spread."""
        sizes = self.sigma.ravel() / np.sqrt((self.means**2 + self.sds**2) @ SHARES)
        return float(np.median(sizes * self._standard_noise()))

    def noise(self, points: Design) -> np.ndarray:
        """Of a row that is not wild."""
        return self._spread(points) * self._standard_noise()[:, None]

    def _standard_noise(self) -> np.ndarray:
        count = len(self.means)
        levels = (np.random.default_rng(1).permutation(count) + 0.5) / count
        part = np.searchsorted(SHARES.cumsum()[:-1], levels)
        scores = np.empty(count)
        for component in np.unique(part):
            scores[part == component] = even_normals(int(np.sum(part == component)))
        chosen = np.arange(count), part
        return self.means[chosen] + self.sds[chosen] * scores

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        spread = self._spread(points) / np.sqrt(weights)
        error, wild = (y.values - f.reshape(spread.shape)) / spread, self.wild_share[:, None]
        tame = sum(
            share / sd[:, None] * np.exp(-(((error - mean[:, None]) / sd[:, None]) ** 2) / 2)
            for share, mean, sd in zip(SHARES, self.means.T, self.sds.T, strict=True)
        ) / (np.sqrt(2 * np.pi) * spread)
        density = (1 - wild) * tame + wild * self._wild_density(y)
        return np.log(density).reshape(f.shape)

    def log_survival(self, y: np.ndarray, f: np.ndarray, points: Design) -> np.ndarray:
        """The log of the chance that a row exceeds this y. Half of the wild ones do."""
        from scipy.special import ndtr

        spread, wild = self._spread(points), self.wild_share[:, None]
        error = (y - f.reshape(spread.shape)) / spread
        tame = sum(
            share * ndtr((mean[:, None] - error) / sd[:, None])
            for share, mean, sd in zip(SHARES, self.means.T, self.sds.T, strict=True)
        )
        return np.log((1 - wild) * tame + wild / 2).reshape(f.shape)

    def _wild_density(self, y: Response) -> np.ndarray:
        centre, scale = self.wild_law
        return wild_density((y.values - centre) / scale) / scale

    def _spread(self, points: Design) -> np.ndarray:
        return np.exp(draws_at(self.log_spread, points))
