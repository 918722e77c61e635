"""Families fit one number at each point. This fits them to whatever an outcome's f is."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.losses import Loss, as_loss
from fitfit_jax.surrogates.protocol import Surrogate


def is_traceable(family: Surrogate) -> bool:
    return getattr(family, "traceable", True)


def fit_outputs(family: Surrogate, loss: Loss, target: Any, weights: Any, fit: Callable) -> Any:
    """`fit` takes one target, weights and a loss. The parameters of classes are stacked."""
    kind = OUTCOMES[loss.outcome]
    if kind.fitted_as is None:
        return fit(target, weights, loss)
    target, weights = kind.to_surrogate(target, weights)
    inner = as_loss(None, kind.fitted_as)  # type: ignore[arg-type]
    if not kind.has_outputs:
        return fit(target, weights, inner)
    if is_traceable(family):
        return jax.lax.map(lambda column: fit(column, weights, inner), target.T)
    return tuple(fit(column, weights, inner) for column in target.T)


def predict_outputs(family: Surrogate, outcome: str, parameters: Any, columns: Any) -> Any:
    """Rows, or rows x classes."""
    kind = OUTCOMES[outcome]
    if not kind.has_outputs:
        values = family.predict(parameters, columns)
    elif is_traceable(family):
        values = jnp.transpose(jax.lax.map(lambda own: family.predict(own, columns), parameters))
    else:
        values = np.column_stack([family.predict(own, columns) for own in parameters])
    return kind.from_surrogate(values)
