"""Ordered classes as stretches of a latent normal (Albert and Chib 1993).

The cutpoints move with the latent values integrated out (Cowles 1996): given those, they could
hardly move at all.
"""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.classes import ClassErrors, Classes, smoothed_shares
from fitfit_jax.likelihoods.divergences import probit, shifted_probit
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.runtime.bitsets import RowValues, keep
from fitfit_jax.runtime.randomness import log_tail, normal, normal_above, uniform
from fitfit_jax.terms.protocol import Precision, Shapes, Turn

CUT_SD = 5.0  # of the cutpoints' normal prior
_ENDLESS = 100.0

Cuts = Float[Array, " classes-1"]


@dataclass(frozen=True, eq=False)
class OrdinalErrors(ClassErrors):
    cuts: np.ndarray = field(kw_only=True)  # chains x draws x cutpoints

    def chain(self, index: int) -> Self:
        return replace(self, cuts=self.cuts[[index]])

    def take(self, draws: slice) -> Self:
        return replace(self, cuts=np.concatenate(self.cuts)[None, draws])

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        from scipy.special import ndtr

        gaps = np.concatenate(self.cuts)[:, None] - predictor[..., None]
        below = ndtr(gaps / np.sqrt(1 + np.asarray(variance))[..., None])
        return np.diff(below, axis=-1, prepend=0, append=1)


class OrderedProbit(NamedTuple):
    """The state is the cutpoints."""

    start: Cuts

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["OrderedProbit", np.ndarray, Units]:
        below = smoothed_shares(response, weights).cumsum()[:-1]
        cuts: Any = np.array([NormalDist().inv_cdf(share) for share in below], np.float32)
        return cls(cuts), response.values, Units(0.0, 1.0, 3.0, 1.0)

    def init(self, observed: Observed) -> Cuts:
        return self.start

    def random_shapes(self, observed: Observed) -> Shapes:
        return [observed.y.shape, (2, 3, len(self.start))]

    def impute(
        self, turn: Turn, state: Cuts, observed: Observed, target: RowValues, residual: RowValues
    ) -> tuple[Cuts, RowValues, RowValues]:
        fit, labels = target - residual, observed.y.astype(jnp.int32)
        counted, classes = keep(observed.rows, 1.0).ravel(), jnp.arange(len(state) + 1)
        members = jax.lax.optimization_barrier((labels.ravel() == classes[:, None]) * counted)
        sizes = members @ counted

        def move_alternate(cuts: Cuts, given: tuple[Array, Array]) -> tuple[Cuts, None]:
            """No row lies between two of every other cutpoint, so those move independently."""
            (step_bits, length_bits, accept_bits), parity = given
            length = (1 + sizes[1:] + sizes[:-1]) ** (-0.7 * uniform(length_bits))
            new = cuts + (classes[:-1] % 2 == parity) * length * normal(step_bits)
            ends = _with_ends(cuts)
            new = jnp.where((new > ends[:-2]) & (new < ends[2:]), new, cuts)
            before, after = (_Stretch.of(each, labels, fit).log_mass for each in (cuts, new))
            gains = members @ jax.lax.optimization_barrier(after - before).ravel()
            gain = gains[1:] + gains[:-1] + (cuts**2 - new**2) / (2 * CUT_SD**2)
            return jnp.where(jnp.log(uniform(accept_bits)) < gain, new, cuts), None

        cuts, _ = jax.lax.scan(move_alternate, state, (turn.bits[1], jnp.arange(2)))
        stretch = _Stretch.of(cuts, labels, fit)
        error = stretch.sign * normal_above(turn.bits[0], stretch.near, jnp.exp(stretch.log_beyond))
        return cuts, fit + error, error

    def precision(self, state: Cuts, observed: Observed) -> Precision:
        return Precision(observed.rows, jnp.float32(1), None)

    def update(self, turn: Turn, state: Cuts, observed: Observed, residual: RowValues) -> Cuts:
        return state

    def record(self, state: Cuts) -> Cuts:
        return state

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        return np.searchsorted(given.record, given.plus_noise(rng)).astype(float)

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        return OrdinalErrors(cuts=records.astype(float).reshape(*sigma.shape, -1)), units


class Ordinal(Classes):
    likelihoods: ClassVar = {None: OrderedProbit, "probit": OrderedProbit, "auto": OrderedProbit}
    additive_quantity = "probit"

    def to_additive(self, f: np.ndarray) -> np.ndarray:
        return -probit(f.cumsum(axis=-1)[..., :-1])

    def shifted(self, f: np.ndarray, change: np.ndarray) -> np.ndarray:
        below = np.sort(shifted_probit(f.cumsum(axis=-1)[..., :-1], -change), axis=-1)
        return np.diff(below, axis=-1, prepend=0, append=1)

    def to_surrogate(self, f: Any, weights: Any) -> tuple[Any, Any]:
        """The mean position, from 0 to 1. All the probabilities follow from that one number."""
        return f @ np.linspace(0, 1, f.shape[-1], dtype=np.float32), weights

    def trends_of(self, f: np.ndarray) -> np.ndarray:
        return (f @ np.arange(f.shape[-1]))[None]


class _Stretch(NamedTuple):
    """Where each row's error lies, mirrored by `sign` into the upper tail, where digits last."""

    sign: RowValues
    near: RowValues
    log_beyond: RowValues  # the share of the tail past `near` that is past the far end too

    @classmethod
    def of(cls, cuts: Cuts, labels: Array, fit: RowValues) -> "_Stretch":
        low, high = _with_ends(cuts)[labels] - fit, _with_ends(cuts)[labels + 1] - fit
        sign = jnp.where(low + high > 0, 1.0, -1.0).astype(jnp.float32)
        near, far = jnp.minimum(sign * low, sign * high), jnp.maximum(sign * low, sign * high)
        return cls(sign, near, jnp.minimum(log_tail(far) - log_tail(near), -1e-7))

    @property
    def log_mass(self) -> RowValues:
        return log_tail(self.near) + jnp.log(-jnp.expm1(self.log_beyond))


def _with_ends(cuts: Cuts) -> Array:
    return jnp.pad(cuts, 1, constant_values=(-_ENDLESS, _ENDLESS))
