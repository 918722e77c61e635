"""A loss as soft trees see it: a function of their scores."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fitfit_jax.surrogates.link import Link, log_odds, on_log_odds, standardise
from fitfit_jax.surrogates.protocol import PointwiseLoss
from fitfit_jax.surrogates.rows import Rows

Slope = Callable[[Array, Array], Array]

_LONGEST_STEP_IN_LOG_ODDS = 3.0
_LEAST_RESIDUAL = 0.3  # as a share of the mean residual


class Quadratic(NamedTuple):
    """Near the present scores, adding `change` gains `pull @ change - weights @ change**2 / 2`."""

    pull: Float[Array, " rows"]
    weights: Float[Array, " rows"]

    def after(self, change: Array) -> "Quadratic":
        return self._replace(pull=self.pull - self.weights * change)


class Objective(NamedTuple):
    """Slopes are derivatives of the loss in each score, as functions of (target, scores)."""

    link: Link
    target: Float[Array, " rows"]
    ideal_scores: Float[Array, " rows"]
    shares: Float[Array, " rows"]
    slope: Slope
    batch_slope: Slope  # the same, unless the loss judges all its points together
    is_logistic: bool

    @classmethod
    def of(cls, rows: Rows, loss: PointwiseLoss) -> "Objective":
        name, logistic = getattr(loss, "name", None), on_log_odds(loss)
        link, ideal = standardise(rows.target, rows.shares, logistic=logistic)
        if not logistic and name in ("rmse", "mae"):
            built_in = _residual if name == "rmse" else _sign
            return cls(link, ideal, ideal, rows.shares, built_in, built_in, logistic)

        # Scores of zero are then the best constant, where Newton steps are safest.
        centre = log_odds(rows.shares @ rows.target) if logistic else link.centre
        ideal += (link.centre - centre) / link.scale
        link = link._replace(centre=centre)

        def default(target: Array, scores: Array) -> Array:
            return link(scores) - target

        def slope_of(function: PointwiseLoss) -> Slope:
            return jax.grad(lambda target, scores: jnp.sum(function(target, link(scores))), 1)

        def scaled(slope: Slope, start: Array, shares: Array) -> Slope:
            """Slopes near one whatever the units, so that their squares stay in range."""
            size = jnp.maximum(shares @ abs(_finite(slope(start, jnp.zeros_like(start)))), 1e-30)
            return lambda target, scores: _finite(slope(target, scores) / size)

        is_pointwise = getattr(loss, "is_pointwise", True)
        slope = slope_of(loss) if is_pointwise and name != "kl" else default
        slope = batch_slope = scaled(slope, rows.target, rows.shares)
        if not is_pointwise:
            batch = rows.target[rows.sample(1, 64)[0]]
            shares = jnp.full_like(batch, 1 / len(batch))
            batch_slope = scaled(slope_of(loss.function), batch, shares)  # type: ignore[attr-defined]
        return cls(link, rows.target, ideal, rows.shares, slope, batch_slope, logistic)

    def near(self, scores: Float[Array, " rows"]) -> Quadratic:
        """Reweighted least squares. A secant stands in for the curvature that a kink lacks."""
        if self.slope is _residual:
            return Quadratic(self.shares * (self.target - scores), self.shares)
        slope, curvature = jax.jvp(
            lambda scores: self.slope(self.target, scores), [scores], [jnp.ones_like(scores)]
        )
        distance = abs(self.ideal_scores - scores)
        distance = jnp.maximum(distance, _LEAST_RESIDUAL * (self.shares @ distance) + 1e-6)
        if self.is_logistic:
            distance = jnp.minimum(distance, _LONGEST_STEP_IN_LOG_ODDS / self.link.scale)
        curvature = jnp.maximum(_finite(curvature), abs(slope) / distance)
        return Quadratic(-self.shares * slope, self.shares * curvature)


def _residual(target: Array, scores: Array) -> Array:
    return scores - target


def _sign(target: Array, scores: Array) -> Array:
    return jnp.sign(scores - target)


def _finite(values: Array) -> Array:
    return jnp.where(jnp.isfinite(values), values, 0)
