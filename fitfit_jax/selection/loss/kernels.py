"""Two ways from a block of draws x points to the draws' losses against several fits."""

import math
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.likelihoods.divergences import EXPANSIONS
from fitfit_jax.losses import Loss
from fitfit_jax.runtime.batching import in_pieces
from fitfit_jax.runtime.compilation import compiled, padded_size

_DRAWS_IN_CACHE = 64
_DRAWS_A_PRODUCT = 16
_DRAWS_A_KERNEL = 32

Kernel = Callable[[np.ndarray], np.ndarray]


def by_expansion(loss: Loss, centre: np.ndarray, fits: np.ndarray, shares: np.ndarray) -> Kernel:
    """For a loss with an `Expansion`, all the fits take one matrix product."""
    position, slope = EXPANSIONS[loss.function]
    onward = np.vecdot(loss(centre, fits), shares)
    slopes = ((slope(fits) - slope(centre)).swapaxes(1, -1) * shares).swapaxes(1, -1)
    slopes, origin = np.ascontiguousarray(slopes.reshape(len(fits), -1).T), position(centre)
    is_even, is_centred = np.ptp(shares) == 0, not origin.any()

    def in_cache(draws: np.ndarray) -> np.ndarray:
        draws = draws.astype(np.float64, copy=False)
        deviations = position(draws) if is_centred else position(draws) - origin
        # BLAS would start threads of its own for a larger product, and `spread` has the cores.
        stacks = deviations.reshape(-1, math.gcd(len(draws), _DRAWS_A_PRODUCT), centre.size)
        cross = (stacks @ slopes).reshape(len(draws), -1)
        if loss.name == "kl":
            own = np.vecdot(loss(draws, centre), shares)
        elif is_even:
            own = np.vecdot(deviations, deviations) * shares[0]
        else:
            own = np.vecdot(deviations * shares, deviations)
        return own[:, None] + onward - cross

    return _in_blocks(in_cache, _DRAWS_IN_CACHE)


def is_near_zero(centre: np.ndarray, draw: np.ndarray) -> bool:
    """Whether squared errors keep nine digits when expanded about zero, which saves a pass."""
    return bool(np.abs(centre).max() < 1e3 * np.abs(draw - centre).mean())


def by_evaluation(loss: Loss, centre: np.ndarray, fits: np.ndarray, shares: np.ndarray) -> Kernel:
    """Any other loss is evaluated in compiled code, on values centred to keep their digits."""
    offset = centre.mean() if loss.is_built_in else 0.0
    dtype = jax.dtypes.canonicalize_dtype(np.float64)
    # Repeated fits and draws fill out the shapes, and their results are dropped.
    filled = np.resize(fits - offset, (padded_size(len(fits), least=4), len(centre)))
    arrays = filled.astype(dtype), shares.astype(dtype)

    def block(draws: np.ndarray) -> np.ndarray:
        values = np.empty((_DRAWS_A_KERNEL, len(centre)), dtype)
        np.subtract(draws, offset, out=values[: len(draws)], dtype=np.float64, casting="same_kind")
        values[len(draws) :] = values[0]
        return np.asarray(_evaluate(loss, values, *arrays), np.float64)[: len(draws), : len(fits)]

    return _in_blocks(block, _DRAWS_A_KERNEL)


def _in_blocks(kernel: Kernel, size: int) -> Kernel:
    return lambda draws: np.concatenate([kernel(block) for block in in_pieces(draws, size)])


def _each_distance(
    loss: Loss,
    draws: Float[Array, "draws points"],
    fits: Float[Array, "fits points"],
    shares: Float[Array, " points"],
) -> Float[Array, "draws fits"]:
    def from_draws(fit: Array) -> Array:
        return jax.vmap(lambda draw: loss.distance(draw, fit, shares))(draws)

    return jax.lax.map(from_draws, fits).T


_evaluate: Callable[..., Array] = compiled(_each_distance, num_static=1)
