"""The selected subset's function with a posterior, and how y varies about it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.sampling import sample_rows
from fitfit_jax.effects.function import Function
from fitfit_jax.effects.smoother import Smoother
from fitfit_jax.likelihoods.kind import Kind
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.models.bart.posterior import BartPosterior
from fitfit_jax.selection.search.fitted import FittedSurrogate
from fitfit_jax.selection.search.path import SearchPath

_MOST_POINTS, _NUM_QUANTILES = 2500, 2000
_MOST_DRAWS, _MOST_TARGETS = 400, 1600


@dataclass(frozen=True, eq=False)
class Projection:
    """A draw is the surrogate, plus the part of that draw's distance from the posterior mean which
    the subset's variables explain. Nothing is computed until it is asked for."""

    posterior: Any
    path: SearchPath
    position: int
    has_draws: bool
    classes: tuple | None

    @property
    def surrogate(self) -> FittedSurrogate:
        return self.path.surrogates[self.position]

    @property
    def kind(self) -> Kind:
        return OUTCOMES[self.path.outcome]

    def function(self, most_draws: int = _MOST_DRAWS) -> Function:
        step = -(-len(self._draws) // most_draws) or 1
        count = 1 + len(self._draws[::step]) * self.has_draws
        points, classes = (
            self._subset(self.path.points),
            self.classes if self.kind.has_outputs else None,
        )
        return Function(
            lambda at: self.versions(at, step),
            count,
            points,
            self.path.sample.shares,
            self.kind,
            classes,
        )

    def versions(self, points: Design, step: int = 1) -> np.ndarray:
        """The surrogate's values, and then every so many of its draws."""
        estimate = self.surrogate.predict(points)[None]
        if not self.has_draws:
            return estimate
        count, _, *outputs = self._draws.shape
        coefficients = self._deviations.coefficients.reshape(-1, count, *outputs)[:, ::step]
        change = np.tensordot(self._deviations.basis(points), coefficients, 1).swapaxes(0, 1)
        return np.concatenate([estimate, self.kind.shifted(estimate, change)])

    def outcomes(self, points: Design, levels: Any) -> np.ndarray:
        """Levels x rows: quantiles of y itself or, for counts, of its rate."""
        spread, errors = self._leftover
        change = np.quantile(errors, levels)[:, None] * np.exp(spread(points)[:, 0] / 2)
        return self.kind.shifted(self.surrogate.predict(points), change)

    def chances_above(self, points: Design, values: np.ndarray) -> np.ndarray:
        """Rows x values, which are on the additive scale."""
        spread, errors = self._leftover
        gaps = values - self.kind.to_additive(self.surrogate.predict(points))[:, None]
        return 1 - np.searchsorted(errors, gaps / np.exp(spread(points) / 2)) / len(errors)

    def _subset(self, points: Design) -> Design:
        return self.surrogate.encoder.encode(points)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        return sample_rows(self.path.sample.shares, _MOST_POINTS, seed=0)

    @cached_property
    def _draws(self) -> np.ndarray:
        """At those rows, on the additive scale."""
        most = min(_MOST_DRAWS, _MOST_TARGETS // self.path.target[0].size)
        model = self.posterior
        model = model.thinned(most) if isinstance(model, BartPosterior) else model
        draws = np.asarray(model.draws(self.path.points.take(self._rows[0])))
        return self.kind.to_additive(draws[:: -(-len(draws) // most)])

    @cached_property
    def _deviations(self) -> Smoother:
        (rows, shares), deviations = self._rows, self._draws - self._draws.mean(axis=0)
        targets = deviations.swapaxes(0, 1).reshape(len(rows), -1)
        return Smoother.fit(self._subset(self.path.points.take(rows)), shares, targets)

    @cached_property
    def _leftover(self) -> tuple[Smoother, np.ndarray]:
        """The log of its variance, as the subset explains that; and its sorted standardised values.

        It holds what the subset leaves out, the surrogate's error at points that it was not fitted
        to, the intercept of a new cluster, and any noise that adds to f.
        """
        (rows, shares), count = self._rows, len(self._draws)
        points, errors = self.path.points.take(rows), self.posterior.errors
        left = self._draws - self.kind.to_additive(self.path.fits[self.position][rows])
        rng = np.random.default_rng(0)
        if errors.sigma is not None:
            noise = np.broadcast_to(errors.noise(points), (errors.sigma.size, len(rows)))
            left = left + np.take_along_axis(noise, rng.integers(len(noise), size=left.shape), 0)
        if clusters := getattr(self.posterior, "clusters", None):
            left = left + clusters.sd.mean() * rng.standard_normal(left.shape)
        points = self._subset(points)
        spread = Smoother.fit(points, shares, np.log(np.mean(left**2, axis=0) + 1e-300)[:, None])
        left = left / np.exp(spread(points)[:, 0].astype(float) / 2)
        levels = (np.arange(_NUM_QUANTILES) + 0.5) / _NUM_QUANTILES
        weights = np.tile(shares, count)
        return spread, np.quantile(left.ravel(), levels, weights=weights, method="inverted_cdf")
