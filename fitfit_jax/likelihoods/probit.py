"""A binary y as the sign of a latent normal (Albert and Chib 1993)."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods import divergences
from fitfit_jax.likelihoods.divergences import PROBABILITY_MARGIN, inside_unit
from fitfit_jax.likelihoods.kind import Kind
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.likelihoods.ranking import concordance
from fitfit_jax.runtime.bitsets import RowValues
from fitfit_jax.runtime.randomness import normal_above
from fitfit_jax.terms.forest.prediction import Link
from fitfit_jax.terms.protocol import Precision, Shapes, Turn


@dataclass(frozen=True, eq=False)
class Bernoulli(Errors):
    """The odds are `tilt` times those that were fitted (King and Zeng 2001)."""

    tilt: float = 1.0

    @property
    def link(self) -> Link:
        return _TiltedProbit(self.tilt)

    def tilted(self, tilt: float) -> Self:
        return replace(self, tilt=tilt)

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        from scipy.special import ndtr

        return _tilted(ndtr(predictor / np.sqrt(1 + variance)), self.tilt)

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        return weights * np.log(np.maximum(np.where(y.values, f, 1 - f), PROBABILITY_MARGIN))


class Probit(NamedTuple):
    """y is 1 with probability Phi(offset + the terms). The target is the latent less the offset."""

    offset: Any

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["Probit", np.ndarray, Units]:
        y, least = response.values, 0.5 / (np.count_nonzero(weights) + 1)
        share = float(np.clip(np.average(y, weights=weights), least, 1 - least))
        offset = NormalDist().inv_cdf(share)
        return cls(np.float32(offset)), y, Units(offset, 1.0, 3.0, 1.0)

    def init(self, observed: Observed) -> None:
        return None

    def random_shapes(self, observed: Observed) -> Shapes:
        return [observed.y.shape]

    def impute(
        self, turn: Turn, state: None, observed: Observed, target: RowValues, residual: RowValues
    ) -> tuple[None, RowValues, RowValues]:
        sign, fit = 2 * observed.y - 1, target - residual
        error = sign * normal_above(turn.bits[0], -sign * (self.offset + fit))
        return None, fit + error, error

    def precision(self, state: None, observed: Observed) -> Precision:
        return Precision(observed.rows, jnp.float32(1), None)

    def update(self, turn: Turn, state: None, observed: Observed, residual: RowValues) -> None:
        return None

    def record(self, state: None) -> None:
        return None

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        return (given.plus_noise(rng) > 0).astype(np.float64)

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        return Bernoulli(), units


class Binary(Kind):
    """Two classes. f is the probability of the second."""

    likelihoods: ClassVar = {None: Probit, "probit": Probit, "auto": Probit}
    losses: ClassVar = {
        "kl": divergences.twice_bernoulli_kl,
        "rmse": divergences.squared_error,
        "mae": divergences.absolute_error,
    }
    on_log_odds = True
    quantity, additive_quantity = "probability", "probit"
    estimator, predict_method = "classifier", "predict_proba"

    def check(self, values: np.ndarray, name: str) -> None:
        if ((values < 0) | (values > 1)).any():
            raise ValueError(
                f"{name} must be probabilities for a binary y, but range from {values.min():.3g} "
                f'to {values.max():.3g}; apply the inverse link, or pass outcome="continuous"'
            )

    def bound(self, values: Any) -> Any:
        return inside_unit(values)

    def to_additive(self, f: np.ndarray) -> np.ndarray:
        return divergences.probit(f)

    def shifted(self, f: np.ndarray, change: np.ndarray) -> np.ndarray:
        return divergences.shifted_probit(f, change)

    def scores(self, response: Response, f: np.ndarray, shares: np.ndarray) -> dict[str, float]:
        y = response.values
        return {
            "log_loss": float(shares @ -np.log(inside_unit(np.where(y, f, 1 - f)))),
            "accuracy": float(shares @ (y == (f > 0.5))),
            "auc": concordance(y[:, None] < y, f, shares),
        }

    def strata(self, response: Response) -> np.ndarray:
        return response.values

    def merged(self, response: Response, total: np.ndarray) -> tuple[Response, np.ndarray]:
        """Each row counts once. A class that was repeated more keeps its share through the tilt."""
        repeats = [total[(total > 0) & (response.values == label)] for label in (0, 1)]
        tilt = repeats[1].mean() / repeats[0].mean() if all(map(len, repeats)) else 1
        return super().merged(replace(response, tilt=float(tilt)), total)

    def errors(self, sigma: np.ndarray | None) -> Errors:
        return Bernoulli()

    def log_likelihood(self, y: Any, predictor: Any, weights: Any, sigma: Any) -> Any:
        return -weights @ jax.nn.softplus((1 - 2 * y) * predictor)

    def mean(self, predictor: Any) -> Any:
        return jax.nn.sigmoid(predictor)


@dataclass(frozen=True)
class _TiltedProbit:
    tilt: float

    def __call__(self, predictor: Array) -> Array:
        return _tilted(lax.erfc(-predictor / 2**0.5) / 2, self.tilt)


def _tilted(probability: Any, tilt: float) -> Any:
    return probability if tilt == 1 else tilt * probability / (1 - probability + tilt * probability)
