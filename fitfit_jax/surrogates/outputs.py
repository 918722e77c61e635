"""Families fit one number at each point. This fits them to whatever an outcome's f is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.likelihoods.divergences import inside_unit
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import Loss, as_loss
from fitfit_jax.surrogates.protocol import Surrogate

_NUM_KNOTS = 48


def is_traceable(family: Surrogate) -> bool:
    return getattr(family, "traceable", True)


class Scored(NamedTuple):
    """The parameters of one fitted score, and the outputs that go with some of its values."""

    parameters: Any
    knots: Float[Array, " knots"]
    outputs: Float[Array, "knots outputs"]

    @classmethod
    def of(cls, parameters: Any, scores: Any, target: Any, weights: Any) -> "Scored":
        """Kernel averages, which stay positive however few rows are near a knot."""
        angles, is_used = _angles(scores), weights > 0
        low, high = angles.min(where=is_used, initial=2), angles.max(where=is_used, initial=0)
        width = (high - low + 1e-4) / _NUM_KNOTS
        knots = low + width * (jnp.arange(_NUM_KNOTS, dtype=jnp.float32) + 0.5)
        nearness = jnp.log(weights) - ((knots[:, None] - angles) / width) ** 2
        return cls(parameters, knots, jax.nn.softmax(nearness) @ target)

    def at(self, scores: Any) -> Array:
        return jax.vmap(jnp.interp, (None, None, 1), 1)(_angles(scores), self.knots, self.outputs)


def fit_outputs(
    family: Surrogate, loss: Loss, columns: Any, target: Any, weights: Any, fit: Callable
) -> Any:
    """`fit` takes one target, weights and a loss. Several outputs' parameters are stacked."""
    kind = OUTCOMES[loss.outcome]
    if kind.fitted_as is None:
        return fit(target, weights, loss)
    aim, emphasis = kind.to_surrogate(target, weights)
    inner = as_loss(None, kind.fitted_as)  # type: ignore[arg-type]
    if aim.ndim == 2 and is_traceable(family):
        return jax.lax.map(lambda column: fit(column, emphasis, inner), aim.T)
    if aim.ndim == 2:
        return tuple(fit(column, emphasis, inner) for column in aim.T)
    parameters = fit(aim, emphasis, inner)
    if not kind.has_outputs:
        return parameters
    return Scored.of(parameters, family.predict(parameters, columns), target, weights)


def predict_outputs(family: Surrogate, outcome: str, parameters: Any, columns: Any) -> Any:
    """Rows, or rows x classes."""
    kind = OUTCOMES[outcome]
    if isinstance(parameters, Scored):
        values: Any = parameters.at(family.predict(parameters.parameters, columns))
    elif not kind.has_outputs:
        values = family.predict(parameters, columns)
    elif is_traceable(family):
        values = jnp.transpose(jax.lax.map(lambda own: family.predict(own, columns), parameters))
    else:
        values = np.column_stack([family.predict(own, columns) for own in parameters])
    return kind.from_surrogate(values)


def one_output(outcome: str, parameters: Any, index: int) -> Any:
    """The family's own parameters: those of the score, or of the class in this position."""
    if isinstance(parameters, Scored):
        return parameters.parameters
    is_stacked = OUTCOMES[outcome].has_outputs
    return jax.tree.map(lambda stack: stack[index], parameters) if is_stacked else parameters


def _angles(scores: Any) -> Array:
    """A scale from 0 to pi / 2 that spreads out the scores near 0 and 1."""
    return jnp.arcsin(jnp.sqrt(inside_unit(jnp.asarray(scores, jnp.float32))))
