"""The map between a target and the standard scale on which smooth families fit it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.probit import PROBABILITY_MARGIN
from fitfit_jax.losses import Loss
from fitfit_jax.surrogates.protocol import PointwiseLoss

# Log-odds beyond this would let a few certain points dominate a least-squares start.
_START_MARGIN = 1e-4


class Link(NamedTuple):
    """A prediction is `centre + scale * score`, read as log-odds if it is a probability."""

    centre: Float[Array, ""]
    scale: Float[Array, ""]
    is_logistic: Bool[Array, ""]

    def __call__(self, scores: Array) -> Array:
        values = self.centre + self.scale * scores
        probabilities = PROBABILITY_MARGIN + (1 - 2 * PROBABILITY_MARGIN) * jax.nn.sigmoid(values)
        return jnp.where(self.is_logistic, probabilities, values)


def on_log_odds(loss: PointwiseLoss) -> bool:
    """Whether the loss's outcome is fitted on that scale. A bare function's is not."""
    return isinstance(loss, Loss) and OUTCOMES[loss.outcome].on_log_odds


def log_odds(probabilities: Array) -> Array:
    """The logit, held within bounds that are safe to start from."""
    inside = jnp.clip(probabilities, _START_MARGIN, 1 - _START_MARGIN)
    return jnp.log(inside / (1 - inside))


def standardise(
    target: Float[Array, " rows"], shares: Float[Array, " rows"], *, logistic: bool
) -> tuple[Link, Float[Array, " rows"]]:
    """A link, and the target as its scores: mean zero and variance one under `shares`."""
    if logistic:
        target = log_odds(target)
    centre = shares @ target
    deviations = jnp.where(shares > 0, target - centre, 0)
    # Squaring comes after scaling, or a very large or small target would leave float32's range.
    largest = jnp.maximum(jnp.abs(deviations).max(), 1e-30)
    spread = jnp.maximum(jnp.sqrt(shares @ (deviations / largest) ** 2), 1e-6)
    return Link(centre, largest * spread, jnp.array(logistic)), deviations / largest / spread
