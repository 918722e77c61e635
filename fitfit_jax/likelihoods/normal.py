"""Normal errors of one variance: the model of Chipman, George and McCulloch (2010)."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Array

from fitfit_jax.data.design import Design
from fitfit_jax.data.ranks import normal_scores
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.noise_prior import least_squares_sigma, noise_scale
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.runtime.bitsets import RowValues, masked_sum, size
from fitfit_jax.runtime.compilation import single_kernel
from fitfit_jax.runtime.randomness import chi_squared
from fitfit_jax.terms.protocol import Precision, Shapes, Turn


@dataclass(frozen=True, eq=False)
class NormalErrors(Errors):
    sigma: np.ndarray

    median: ClassVar[float] = 0.0

    def noise(self, points: Design) -> np.ndarray:
        return (self.sigma.ravel() * even_normals(self.sigma.size))[:, None]

    def log_survival(self, y: np.ndarray, f: np.ndarray, points: Design) -> np.ndarray:
        """The log of the chance that a row exceeds this y."""
        from scipy.special import log_ndtr

        return log_ndtr((f - y) / self.sigma[..., None])

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        variance = self.sigma[..., None] ** 2 / weights
        return -((y.values - f) ** 2 / variance + np.log(2 * np.pi * variance)) / 2


class Normal(NamedTuple):
    """The state is sigma^2, which a priori is `df * scale / chi^2(df)`."""

    df: Any
    scale: Any
    start: Any

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["Normal", np.ndarray, Units]:
        y = response.values
        centre, scale = float(np.average(y, weights=weights)), float(np.ptp(y[weights > 0])) or 1.0
        y = np.where(weights > 0, (y - centre) / scale, 0)
        rough = least_squares_sigma(design, y, weights)
        prior = noise_scale(rough, settings.sigma_df, settings.sigma_quantile)
        values = np.array([settings.sigma_df, prior, rough**2], np.float32)
        return cls(*values), y, Units(centre, scale, 0.5, rough)

    def init(self, observed: Observed) -> Array:
        return self.start

    def random_shapes(self, observed: Observed) -> Shapes:
        return []

    def impute(self, turn: Turn, state: Array, observed: Observed, *fit: RowValues) -> Any:
        return state, *fit

    def precision(self, state: Array, observed: Observed) -> Precision:
        return Precision(observed.rows, state, observed.weights)

    def update(self, turn: Turn, state: Array, observed: Observed, residual: RowValues) -> Array:
        return single_kernel(_draw_variance)(turn.gamma_bits, self, *observed[1:], residual)

    def record(self, state: Array) -> None:
        return None

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        return given.plus_noise(rng)

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        return NormalErrors(sigma), units


def even_normals(count: int, seed: int = 0) -> np.ndarray:
    """Evenly spaced normal quantiles in a random order: steadier than random numbers."""
    return normal_scores(np.random.default_rng(seed).permutation(count))


def _draw_variance(bits: Array, prior: Normal, rows: Array, weights: Any, residual: Array) -> Array:
    squares = masked_sum(residual**2 if weights is None else residual**2 * weights, rows)
    return (prior.df * prior.scale + squares) / chi_squared(bits, prior.df + size(rows))
