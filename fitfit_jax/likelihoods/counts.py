"""Counts: negative binomial, with mean exposure x exp(the terms) and a learned size r.

Given a Pólya-gamma variable for each row, the terms see a normal target (Pillow and Scott 2012).
Such a chain crawls where a row's mean is far from r. The terms then see a negative binomial whose
mean is `_NEAR` times its size, or the reverse: it has the same expected score, and a variance that
is larger by at most 1 / `_NEAR`. Which rows those are is settled in the warm-up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods import divergences
from fitfit_jax.likelihoods.kind import Positive
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.runtime.bitsets import (
    RowValues,
    add_up,
    from_row_values,
    keep,
    padded_words,
    size,
    to_row_values,
)
from fitfit_jax.runtime.randomness import POLYA_GAMMA_WORDS, normal, polya_gamma, uniform
from fitfit_jax.terms.forest.prediction import Link
from fitfit_jax.terms.protocol import Precision, Shapes, Turn

_NEAR = 16.0
_LEAST_REACH = 1.5
_LARGEST_SIZE = 1e9


@dataclass(frozen=True, eq=False, kw_only=True)
class CountErrors(Errors):
    """A count of mean m has variance m + m^2 / `size`.

    At a training row, on average, `information` is that on the log of its rate, and `worth` is the
    exposure of a Poisson count that has as much.
    """

    size: np.ndarray
    information: float
    worth: float
    has_exposure: bool

    @property
    def link(self) -> Link:
        return jnp.exp

    @property
    def row_worth(self) -> float:
        return self.worth

    @property
    def row_variance(self) -> float:
        return 1 / self.information

    def chain(self, index: int) -> Self:
        return replace(self, size=self.size[[index]])

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        return np.exp(predictor + variance / 2)

    def predictive(self, f: np.ndarray, points: Design, levels: list[float]) -> np.ndarray:
        """Whole numbers, by bisection on the mixture of some draws."""
        from scipy.special import betainc

        f, size = (
            np.take(v, np.linspace(0, len(v) - 1, 100).astype(int), 0)
            for v in (f, self.size.reshape(-1, 1))
        )
        wanted = np.array(levels)[:, None]
        # By Markov's inequality, no quantile is above this.
        low, high = np.full((len(levels), f.shape[1]), -1.0), np.ceil(f.mean(0) / (1 - wanted))
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            reaches = betainc(size, middle[:, None] + 1, size / (size + f)).mean(axis=1) >= wanted
            reaches |= middle == high
            low, high = np.where(reaches, low, middle), np.where(reaches, middle, high)
        return high

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        from scipy.stats import nbinom

        size = self.size[..., None]
        return weights * nbinom.logpmf(y.values, size, size / (size + f * _exposure(y)))


class CountState(NamedTuple):
    size: Float[Array, ""]
    precision: RowValues
    usual_size: Float[Array, ""]  # this and the next are as the warm-up left them
    usual_mean: RowValues


class NegativeBinomial(NamedTuple):
    """1 / sqrt(r), the coefficient of variation beyond Poisson's, is exponential with mean 1."""

    log_exposure: RowValues
    log_rate: Any  # where the terms are zero

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["NegativeBinomial", np.ndarray, Units]:
        y, exposure, used = response.values, _exposure(response), weights > 0
        rate = (weights @ y + 0.5) / (weights @ exposure)
        reach = max(np.ptp(np.log((y + 1) / (rate * exposure + 1))[used]) / 2, _LEAST_REACH)
        logs = to_row_values(np.log(exposure), padded_words(len(y))), np.float32(np.log(rate))
        units = Units(float(np.log(rate)), 1.0, float(reach), 1.0)
        return cls(*logs), y * used, units

    def init(self, observed: Observed) -> CountState:
        one: Any = np.float32(1)
        mean: Any = np.exp(self.log_exposure + self.log_rate)
        return CountState(one, mean, one, mean)

    def random_shapes(self, observed: Observed) -> Shapes:
        return [(POLYA_GAMMA_WORDS, *observed.y.shape), (3,)]

    def impute(
        self,
        turn: Turn,
        state: CountState,
        observed: Observed,
        target: RowValues,
        residual: RowValues,
    ) -> tuple[CountState, RowValues, RowValues]:
        fit, counted = target - residual, keep(observed.rows, 1.0)
        log_mean = (self.log_exposure + self.log_rate + fit) * counted
        mean = jnp.exp(log_mean)
        drawn = _draw_size(turn.bits[1], state.size, observed, mean)
        usual_size = jnp.where(turn.progress < 1, drawn, state.usual_size)
        usual_mean = jnp.where(turn.progress < 1, mean, state.usual_mean)

        divisor = jnp.maximum(usual_mean / (_NEAR * usual_size), 1)
        y, r = observed.y / divisor, jnp.minimum(drawn, _NEAR * usual_mean)
        odds = log_mean - jnp.log(divisor * r)
        precision = polya_gamma(turn.bits[0], y + r, odds)
        error = ((y - r) / (2 * precision) - odds) * counted
        return CountState(drawn, precision, usual_size, usual_mean), fit + error, error

    def precision(self, state: CountState, observed: Observed) -> Precision:
        return Precision(observed.rows, jnp.float32(1), state.precision)

    def update(self, turn: Turn, state: Any, observed: Observed, residual: RowValues) -> Any:
        return state

    def record(self, state: CountState) -> Array:
        return state.size

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        mean = np.exp(given.predictor + from_row_values(self.log_exposure)[given.rows])
        return rng.poisson(mean * rng.gamma(given.record, 1 / given.record, len(mean))) * 1.0

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        counted, sizes = np.asarray(keep(observed.rows, 1.0)) > 0, records.astype(float)
        mean = np.mean([state.usual_mean[counted] for state in last_states], axis=0, dtype=float)
        information = np.mean(1 / (1 / mean + np.mean(1 / sizes)))
        worth = float(np.exp(self.log_exposure[counted]).mean() * information / mean.mean())
        errors = CountErrors(
            size=sizes.reshape(sigma.shape),
            information=float(information),
            worth=worth,
            has_exposure=bool(self.log_exposure.any()),
        )
        return errors, units


class Count(Positive):
    """f is the rate: the mean count at an exposure of one."""

    likelihoods: ClassVar = dict.fromkeys((None, "negative-binomial", "auto"), NegativeBinomial)
    losses: ClassVar = {
        "kl": divergences.twice_poisson_kl,
        "rmse": divergences.squared_error,
        "mae": divergences.absolute_error,
    }

    quantity, additive_quantity = "rate", "log rate"

    def notes(self, response: Response) -> Iterator[str]:
        unit = "" if response.exposure is None else " for each unit of exposure"
        yield f"{response.name} is a count. Predictions are its mean{unit}."

    def to_surrogate(self, f: Any, weights: Any) -> tuple[Any, Any]:
        """With these weights, the mean log of a lognormal f is the log of its mean."""
        root = weights * f**0.5
        return super().to_surrogate(f, root * (weights.sum() / root.sum()))

    def observed(self, response: Response) -> np.ndarray:
        return response.values / _exposure(response)

    def scores(self, response: Response, f: np.ndarray, shares: np.ndarray) -> dict[str, float]:
        """The deviance is for each row. `shares` hold the exposure already."""
        deviances = divergences.twice_poisson_kl(self.observed(response), f)
        return {"deviance": float(shares @ deviances / (shares @ (1 / _exposure(response))))}

    def trends(self, response: Response) -> np.ndarray:
        """Each count's middle quantile under a common rate. Ranks of the rates would show the
        exposure, as the short ones have more zeros."""
        if response.exposure is None:
            return response.values[None]
        from scipy.stats import nbinom

        y, (mean, size) = response.values, _with_one_rate(response)
        return nbinom.cdf([y - 1, y], size, size / (size + mean)).mean(axis=0)[None]

    def emphasis(self, response: Response) -> Any:
        mean, size = _with_one_rate(response)
        return (1 / mean + 1 / size) ** -0.5

    def gaps(self, simulated: np.ndarray, response: Response) -> np.ndarray:
        """On a scale that evens out the variance of a negative binomial."""
        return np.arcsinh(np.sqrt(simulated)) - np.arcsinh(np.sqrt(response.values))


def _exposure(response: Response) -> np.ndarray:
    return np.ones(len(response.values)) if response.exposure is None else response.exposure


def _with_one_rate(response: Response) -> tuple[np.ndarray, float]:
    """Each row's mean, and the size by the method of moments."""
    y, exposure = response.values, _exposure(response)
    mean = exposure * (y.sum() + 0.5) / exposure.sum()
    return mean, 1 / max(np.sum((y - mean) ** 2 - y) / np.sum(mean**2), 1 / _LARGEST_SIZE)


def _draw_size(bits: Array, old: Array, observed: Observed, mean: RowValues) -> Array:
    """A Metropolis step on its log, with the Pólya-gamma variables integrated out."""
    length = 2 * (1 + size(observed.rows)) ** (-0.6 * uniform(bits[0]))
    new = old * jnp.exp(length * normal(bits[1]))
    gains = log_mass(observed.y, mean, new) - log_mass(observed.y, mean, old)
    gain = add_up(keep(observed.rows, gains)) + old**-0.5 - new**-0.5 - jnp.log(new / old) / 2
    return jnp.where((jnp.log(uniform(bits[2])) < gain) & (new < _LARGEST_SIZE), new, old)


def log_mass(y: Array, mean: Array, r: Array) -> Array:
    """Less a function of y, in Loader's (2000) form, which keeps its digits for millions."""
    shift = (mean - y) / (r + mean)
    logs = (jnp.log1p(part.clip(-1 + 1e-7)) for part in (shift * r / jnp.maximum(y, 1), -shift))
    kernel = y * next(logs) + r * next(logs)
    return kernel - jnp.log1p(y / r) / 2 + _beyond_stirling(y + r) - _beyond_stirling(r)


def _beyond_stirling(x: Array) -> Array:
    """What log gamma has beyond Stirling's formula. Its series is summed from x + 3."""
    small = jnp.minimum(x, 8)
    far = jnp.where(x < 8, x + 3, x)
    steps = (small + 2.5) * jnp.log1p(3 / small) - jnp.log((1 + 1 / small) * (1 + 2 / small)) - 3
    return (1 - 1 / (30 * far * far)) / (12 * far) + jnp.where(x < 8, steps, 0)
