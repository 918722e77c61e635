"""Training soft trees by Adam, with a lasso that undoes the moves that noise could explain."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, UInt

from fitfit_jax.surrogates.soft.ensemble import Ensemble
from fitfit_jax.surrogates.soft.objective import Slope

BATCH_SIZE = 64


class _Schedule(NamedTuple):
    """How one kind of parameter learns."""

    rate: Any
    threshold: Any = 0.0  # the z-score that its gradient must exceed for it to move
    relief: Any = 0.0  # how fast the threshold fades once it has moved, which spares real effects
    care: Any = 0.0  # the power of its gate's sharpness by which its steps shorten


_DIRECTION = _Schedule(0.045, threshold=3.6, relief=3.4, care=0.65)
_EDGE = _Schedule(0.03, care=0.6)
_SHARPNESS = _Schedule(0.14, threshold=0.35)
_MAIN_EFFECT = _Schedule(0.028, threshold=0.4, relief=20.0)
_INTERACTION = _Schedule(0.015, threshold=2.5, relief=20.0)
_SLOPE = _Schedule(0.016, threshold=2.0, relief=13.0)
_INTERCEPT = _Schedule(0.012)
_FIXED = _Schedule(0.0)
_DECAYS = 0.91, 0.96
_WARM_UP_STEPS = 18


class Batches(NamedTuple):
    """Rows drawn in proportion to their weights, and how many independent rows they stand for."""

    inputs: Float[Array, "batches width+1 size"]
    target: Float[Array, "batches size"]
    num_rows: Float[Array, ""]


def train(
    start: Ensemble,
    change: Ensemble,
    batches: Batches,
    slope: Slope,
    first_step: UInt[Array, ""],
    end_step: UInt[Array, ""],
) -> Ensemble:
    """Improve `change`, which is added to `start` and which the lasso draws towards zero."""
    import optax

    adam = optax.scale_by_adam(*_DECAYS)

    def step(index: Array, state: tuple[Ensemble, Any]) -> tuple[Ensemble, Any]:
        change, moments = state
        batch = lax.rem(index, np.uint32(len(batches.target)))
        ensemble = start.plus(change)
        scores, pull_back = jax.vjp(lambda ensemble: ensemble(batches.inputs[batch]), ensemble)
        moves, moments = adam.update(*pull_back(slope(batches.target[batch], scores)), moments)

        done = (index - first_step).astype(jnp.float32)
        pace = jnp.minimum((done + 1) / _WARM_UP_STEPS, 1) * (1 - done / (end_step - first_step))

        def apply(change: Array, move: Array, schedule: _Schedule, log_sharpness: Any) -> Array:
            rate = pace * schedule.rate * jnp.exp(-schedule.care * log_sharpness)
            change -= rate * move
            # The threshold in Adam's units: it divides a gradient by its noise in one batch.
            lasso = schedule.threshold * lax.rsqrt(
                schedule.threshold**2 + batches.num_rows / BATCH_SIZE
            )
            limit = rate * lasso / (1 + schedule.relief * abs(change))
            return change - lax.clamp(-limit, change, limit)

        sharpnesses = ensemble.gates.log_sharpness, 0.0
        return Ensemble(*map(apply, change, moves, _schedules(start), sharpnesses)), moments

    return lax.fori_loop(first_step, end_step, step, (change, adam.init(change)))[0]


def _schedules(ensemble: Ensemble) -> list[_Schedule]:
    """For an ensemble's two arrays, with an entry for each position on the last axis."""
    width, num_products = len(ensemble.linear) - 1, ensemble.gates.coefficients.shape[1]
    gate = [_DIRECTION] * width + [_EDGE, _EDGE, _SHARPNESS, _FIXED, _MAIN_EFFECT]
    rows = gate + [_INTERACTION] * (num_products - 1), [_SLOPE] * width + [_INTERCEPT]
    return [_Schedule(*np.array(row, np.float32).T) for row in rows]
