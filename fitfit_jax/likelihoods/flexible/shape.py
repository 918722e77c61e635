"""The law of a standardised error: a few normals, mixed so that its mean is exactly zero.

An error is S (Z + skew) less its mean, for a standard normal Z and a scale S that takes one of six
values. With `tails` at or below zero they are all one, and the error is normal. As the mean is zero
whatever the shape, f is E[y | x], and what moves only the spread of y has no reason to enter it.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from fitfit_jax.runtime.randomness import normal, uniform

# log S is about normal. Its grid reaches further up than down, as only large errors matter.
_NODES = np.arange(-1.5, 4, dtype=np.float32)
SHARES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
_LARGEST_LOG_SCALE = 6.0

# The coordinates are tails, bend, skew, and the log odds that a row is wild.
Shape = Float[Array, " 4"]
NORMAL, MILD_TAILS = np.array([[0, 0, 0, -5], [0.35, 0, 0, -5]], np.float32)
# The prior on the tails is tight. A wide one lets them excuse what the trees find hard to fit.
PRIOR_SD = np.array([0.2, 1, 2], np.float32)
_LONGEST_STEP = np.array([0.6, 2, 3, 3], np.float32)


class Mixture(NamedTuple):
    """The mean and standard deviation of each component. Their weights are `SHARES`."""

    mean: Float[Array, "*draws components"]
    sd: Float[Array, "*draws components"]

    @classmethod
    def of(cls, shape: Shape) -> "Mixture":
        tails, bend, skew, _ = shape
        # From an exponential tail, as a gamma has, to a power law. A steeper one would pass wild
        # values for ordinary ones, and take them into the mean.
        curve = 0.12 * jnp.tanh(bend) - 0.02
        log_scale = jnp.maximum(tails, 0) * _NODES * (1 + curve * _NODES)
        scale = jnp.exp(jnp.minimum(log_scale, _LARGEST_LOG_SCALE))
        middle = (SHARES * scale).sum()
        mean = skew * (scale - middle)
        # Holding the mean absolute error about fixed lets the shape move without the spread.
        size = jnp.sqrt(middle**2 + np.pi / 2 * (SHARES * abs(mean)).sum() ** 2)
        return cls(mean / size, scale / size)

    @property
    def variance(self) -> Any:
        return (SHARES * (self.mean**2 + self.sd**2)).sum(axis=-1)

    def densities(self, error: Array, blur: Array) -> list[Array]:
        """Each component's part of the density. `blur` is added to every squared error."""
        heights, rates = SHARES / (2 * np.pi) ** 0.5 / self.sd, 0.5 / self.sd**2
        return [
            height * jnp.exp(-rate * ((error - mean) ** 2 + blur))
            for height, rate, mean in zip(heights, rates, self.mean, strict=True)
        ]


def prior_sd(tied_share: float) -> np.ndarray:
    """Where most of y is one value, as with many zeros, tails would discount all the other rows."""
    return (PRIOR_SD * [(1 - tied_share) ** 4, 1, 1]).astype(np.float32)


def log_prior(shape: Shape, sd: Array, rows_per_wild: Array) -> Float[Array, ""]:
    """Normal, but for the share of wild rows, which is Beta(1, `rows_per_wild`)."""
    wild = shape[3] - (1 + rows_per_wild) * jnp.log1p(jnp.exp(shape[3]))
    return wild - ((shape[:3] / sd) ** 2).sum() / 2


def propose(bits: UInt32[Array, "2 4"], shape: Shape, num_rows: Array) -> Shape:
    """A random walk whose steps span the widths of the prior and of the narrowest posterior."""
    return shape + _LONGEST_STEP * normal(bits[0]) * (1 + num_rows) ** (-0.6 * uniform(bits[1]))
