"""The linear term of soft trees. Adam alone is slow on correlated columns and on rare levels."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Float

from fitfit_jax.surrogates.soft.ensemble import Inputs
from fitfit_jax.surrogates.soft.objective import Quadratic

_MAX_ITERATIONS = 16
_DAMPING = 1e-4
_SHRINKAGE = 5.0  # the squared z-score below which a slope does not move


def linear_step(
    inputs: Inputs, loss: Quadratic, num_rows: Array
) -> tuple[Float[Array, " width+1"], Quadratic]:
    """A least-squares change of the slopes, each shrunk by its noise, and the loss that is left."""
    norms = inputs**2 @ loss.weights
    diagonal = norms + 1e-20

    def normal_equations(slopes: Array) -> Array:
        return inputs @ (loss.weights * (slopes @ inputs)) + _DAMPING * diagonal * slopes

    slopes, _ = cg(
        normal_equations,
        inputs @ loss.pull,
        M=lambda pull: pull / diagonal,
        tol=1e-3,
        maxiter=_MAX_ITERATIONS,
    )
    left = loss.after(slopes @ inputs).pull
    freedom = jnp.maximum(1 - jnp.sum(norms > 0, dtype=jnp.float32) / num_rows, 0.02)
    variances = left @ left / (diagonal[-1] * freedom * diagonal)
    variances *= np.arange(len(inputs)) < len(inputs) - 1  # the intercept is not shrunk
    slopes *= jnp.maximum(1 - _SHRINKAGE * variances / (slopes**2 + 1e-30), 0)
    return slopes, loss.after(slopes @ inputs)
