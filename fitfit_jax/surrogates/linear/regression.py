"""Penalised regression on fixed features: least squares, or logistic for probabilities."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float

from fitfit_jax.surrogates.link import Link
from fitfit_jax.surrogates.rows import Rows

# Keeps collinear features solvable in float32. It slows the steps but does not bias their limit.
_DAMPING = 1e-5
_LEAST_SQUARES_STEPS = 4
_MAX_NEWTON_STEPS = 25
_NEGLIGIBLE_GAIN = 1e-6


def gram(features: Float[Array, "rows size"], shares: Array) -> Float[Array, "size size"]:
    """Weighted cross-products, at a precision that accelerators would otherwise lower."""
    return jnp.matmul(features.T * shares, features, precision="highest")


def solve(products: Float[Array, "size size"], penalty: Array, right_side: Array) -> Array:
    """Solve the damped, penalised normal equations."""
    damping = _DAMPING * jnp.where(products.diagonal() > 0, products.diagonal(), 1)
    return cho_solve(cho_factor(products + jnp.diag(penalty + damping)), right_side)


def least_squares(
    features: Float[Array, "rows size"],
    products: Float[Array, "size size"],
    penalty: Float[Array, " size"],
    scores: Float[Array, " rows"],
    shares: Float[Array, " rows"],
) -> Float[Array, " size"]:
    """Minimise mean squared error plus `penalty @ coefficients**2`, by iterative refinement."""

    def refine(_: Array, coefficients: Array) -> Array:
        pull = (shares * (scores - features @ coefficients)) @ features - penalty * coefficients
        return coefficients + solve(products, penalty, pull)

    return lax.fori_loop(0, _LEAST_SQUARES_STEPS, refine, jnp.zeros_like(penalty))


def logistic(
    features: Float[Array, "rows size"],
    penalty: Float[Array, " size"],
    start: Float[Array, " size"],
    rows: Rows,
    link: Link,
) -> Float[Array, " size"]:
    """Minimise the mean KL from the target's probabilities, by Newton steps that never go up."""
    mean = rows.shares @ rows.target
    # This puts the penalty on the footing that it has in least squares.
    penalty = penalty * mean * (1 - mean)

    def log_odds(coefficients: Array) -> Array:
        return link.centre + link.scale * (features @ coefficients)

    def objective(coefficients: Array) -> Array:
        odds = log_odds(coefficients)
        entropy = rows.shares @ (jax.nn.softplus(odds) - rows.target * odds)
        return entropy + penalty @ (link.scale * coefficients) ** 2 / 2

    def step(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        coefficients, _, count = state
        fitted = jax.nn.sigmoid(log_odds(coefficients))
        pull = (rows.shares * (rows.target - fitted)) @ features / link.scale
        curvature = gram(features, rows.shares * (fitted * (1 - fitted) + 1e-9))
        direction = solve(curvature, penalty, pull - penalty * coefficients)
        lengths = jnp.array([1, 1 / 2, 1 / 8, 1 / 64, 1 / 1024, 0], jnp.float32)
        options = coefficients + lengths[:, None] * jnp.nan_to_num(direction)
        values = jax.vmap(objective)(options)
        best = jnp.nanargmin(values)
        return options[best], values[best] < values[-1] * (1 - _NEGLIGIBLE_GAIN), count + 1

    return lax.while_loop(
        lambda state: state[1] & (state[2] < _MAX_NEWTON_STEPS), step, (start, jnp.array(True), 0)
    )[0]
