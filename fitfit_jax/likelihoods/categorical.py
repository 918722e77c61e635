"""Unordered classes: a sum of terms for each, and a softmax of them all.

Given the other classes, one is a logistic regression, and that is normal given a Pólya-gamma
variable for each row (Polson, Scott and Windle 2013). No class is a baseline.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.classes import ClassErrors, Classes, smoothed_shares
from fitfit_jax.likelihoods.divergences import SURE
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.runtime.bitsets import RowValues
from fitfit_jax.runtime.randomness import POLYA_GAMMA_WORDS, polya_gamma
from fitfit_jax.terms.protocol import Precision, Shapes, Turn

_LOGIT_PER_PROBIT = 1.7
_REACH = 3 * _LOGIT_PER_PROBIT / 2**0.5  # the log odds of two classes get the prior of a probit


@dataclass(frozen=True, eq=False)
class SoftmaxErrors(ClassErrors):
    offsets: np.ndarray = field(kw_only=True)

    @property
    def num_predictors(self) -> int:
        return len(self.offsets)

    @property
    def row_variance(self) -> float:
        return self.num_predictors**2 / (self.num_predictors - 1)

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        """The predictors come class after class within each draw. Unknown intercepts flatten the
        probabilities about as they would a probit's."""
        shape = len(predictor) // self.num_predictors, self.num_predictors, predictor.shape[1]
        odds = predictor.reshape(shape) + self.offsets[:, None]
        if np.ndim(variance):
            variances = np.broadcast_to(variance, predictor.shape).reshape(shape)
            odds /= np.sqrt(1 + 2 * variances.mean(axis=1, keepdims=True) / _LOGIT_PER_PROBIT**2)
        odds = np.exp(odds - odds.max(axis=1, keepdims=True))
        return (odds / odds.sum(axis=1, keepdims=True)).swapaxes(1, 2)


class Softmax(NamedTuple):
    """As the likelihood of the class `label`, whose log odds are the terms plus `shift`. The state
    is each row's precision."""

    offsets: Float[Array, " classes"]
    label: Any = 0
    shift: Any = 0.0

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["Softmax", np.ndarray, Units]:
        offsets: Any = np.log(smoothed_shares(response, weights)).astype(np.float32)
        return cls(offsets), response.values, Units(0.0, 1.0, _REACH, 1.0)

    @property
    def num_predictors(self) -> int:
        return len(self.offsets)

    def given_others(self, index: Array, fits: Array) -> "Softmax":
        others = jnp.where(jnp.arange(len(fits)) == index, -jnp.inf, self.offsets)
        rivals = jax.nn.logsumexp(fits + others.reshape(-1, *[1] * (fits.ndim - 1)), axis=0)
        return Softmax(self.offsets, index, self.offsets[index] - rivals)

    def init(self, observed: Observed) -> Any:
        return np.ones(observed.y.shape, np.float32)

    def random_shapes(self, observed: Observed) -> Shapes:
        return [(POLYA_GAMMA_WORDS, *observed.y.shape)]

    def impute(
        self, turn: Turn, state: Any, observed: Observed, target: RowValues, residual: RowValues
    ) -> tuple[RowValues, RowValues, RowValues]:
        fit = target - residual
        precision = polya_gamma(turn.bits[0], jnp.ones_like(fit), fit + self.shift)
        is_ours = (observed.y == self.label).astype(jnp.float32)
        error = (is_ours - 0.5) / precision - fit - self.shift
        return precision, fit + error, error

    def precision(self, state: RowValues, observed: Observed) -> Precision:
        return Precision(observed.rows, jnp.float32(1), state)

    def update(self, turn: Turn, state: Any, observed: Observed, residual: RowValues) -> Any:
        return state

    def record(self, state: Any) -> None:
        return None

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        odds = given.predictor + np.asarray(self.offsets)[:, None]
        return (odds + rng.gumbel(size=odds.shape)).argmax(axis=0).astype(float)

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        return SoftmaxErrors(offsets=np.asarray(self.offsets, float)), units


class Categorical(Classes):
    likelihoods: ClassVar = {None: Softmax, "softmax": Softmax, "auto": Softmax}
    additive_quantity = "log odds"

    def to_additive(self, f: np.ndarray) -> np.ndarray:
        logs = np.log(f.clip(SURE))
        return logs - logs.mean(axis=-1, keepdims=True)

    def shifted(self, f: np.ndarray, change: np.ndarray) -> np.ndarray:
        odds = f * np.exp(change)
        return odds / odds.sum(axis=-1, keepdims=True)

    def gaps(self, simulated: np.ndarray, response: Response) -> np.ndarray:
        return 1.0 * (simulated != response.values)
