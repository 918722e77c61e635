"""The gates that a soft tree can start from, and how much each would gain."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt

from fitfit_jax.surrogates.soft.ensemble import soft_interval

NUM_BINS = 64
_FAR = 9.0
_PRIOR_ROWS = 1.8  # imaginary rows that keep a nearly empty gate from gaining much


def _menu() -> np.ndarray:
    """Lower edge, upper edge and an edge's half-width, for a column that runs from 0 to 1."""
    items = [(0.5, _FAR, 0.75)]
    for count, half_width in ((4, 0.3), (8, 0.15)):
        items += [(edge / count, _FAR, half_width) for edge in range(count + 1)]
    for count, half_width in ((16, 0.06), (32, 1 / 64)):
        items += [(edge / count, _FAR, half_width) for edge in range(1, count)]
    for count, radius in ((8, 0.2), (16, 0.1), (16, 0.05), (32, 0.025), (64, 0.012)):
        centres = (np.arange(count) + 0.5) / count
        items += [(centre - radius, centre + radius, 1.2 * radius) for centre in centres]
    return np.array(items, np.float32)


MENU = _menu()
_LOWER, _UPPER, _HALF_WIDTH = MENU.T
_CENTRES = (np.arange(NUM_BINS, dtype=np.float32)[:, None] + 0.5) / NUM_BINS
_VALUES = soft_interval((_CENTRES - _LOWER) / _HALF_WIDTH, (_CENTRES - _UPPER) / _HALF_WIDTH)
_POWERS = np.hstack([_VALUES, _VALUES**2, np.ones_like(_CENTRES)])
IS_BUMP = _UPPER < _FAR


def gains(
    bins: UInt[Array, " rows"], moments: Float[Array, "rows 2*partners"], num_rows: Array
) -> tuple[Float[Array, "partners items"], Float[Array, " partners"]]:
    """What each partner would gain by least squares: times each item, and free in every bin.

    `moments` holds `partner * pull` and then `partner**2 * weights`, and the first partner is the
    constant. One histogram serves every item, and a row adds to it in one vector instruction.
    """
    histogram = jnp.zeros((NUM_BINS, moments.shape[1]), jnp.float32)
    histogram = histogram.at[bins].add(moments, mode="promise_in_bounds")
    pulls, weights = jnp.split(histogram.T @ _POWERS, 2)
    first, second, total = jnp.split(weights, [len(MENU), 2 * len(MENU)], axis=1)
    mean = first[0] / (total[0] + 1e-30)
    fit = pulls[:, : len(MENU)] - mean * pulls[:, -1:]
    norm = second - 2 * mean * first + total * (mean**2 + _PRIOR_ROWS / num_rows + 1e-4)
    bin_pulls, bin_weights = jnp.split(histogram, 2, axis=1)
    by_bin = bin_pulls**2 / (bin_weights + total.T * _PRIOR_ROWS / num_rows + 1e-30)
    return fit**2 / (norm + 1e-30), jnp.matmul(np.ones(NUM_BINS, np.float32), by_bin)
