"""The built-in losses at each point. They take JAX arrays, or NumPy's at their own precision."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

# Probabilities are held this far inside (0, 1), which keeps KL finite, also in float32.
PROBABILITY_MARGIN = 1e-6
LEAST_POSITIVE = 1e-30
SURE = 1e-3  # nearer to 0 or 1, differences between probabilities are the prior's alone


def squared_error(target: Any, prediction: Any) -> Any:
    return (target - prediction) ** 2


def absolute_error(target: Any, prediction: Any) -> Any:
    return abs(target - prediction)


def squared_log_error(target: Any, prediction: Any) -> Any:
    return namespace(target, prediction).log(target / prediction) ** 2


def twice_bernoulli_kl(target: Any, prediction: Any) -> Any:
    """Doubled, as in the tutorial, so that it is on the scale of the deviance."""
    xp = namespace(target, prediction)
    p, q = inside_unit(xp.asarray(target)), inside_unit(xp.asarray(prediction))
    return 2 * (p * xp.log(p / q) + (1 - p) * xp.log((1 - p) / (1 - q)))


def twice_poisson_kl(target: Any, prediction: Any) -> Any:
    xp = namespace(target, prediction)
    f, g = xp.maximum(target, LEAST_POSITIVE), xp.maximum(prediction, LEAST_POSITIVE)
    return 2 * (f * (xp.log(f) - xp.log(g)) - f + g)


def twice_categorical_kl(target: Any, prediction: Any) -> Any:
    """Classes are the last axis. Where both sum to one, Poisson's linear terms cancel."""
    return twice_poisson_kl(inside_unit(target), inside_unit(prediction)).sum(axis=-1)


def inside_unit(values: Any) -> Any:
    return values.clip(PROBABILITY_MARGIN, 1 - PROBABILITY_MARGIN)


def probit(probabilities: np.ndarray, margin: float = SURE) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri(probabilities.clip(margin, 1 - margin))


def shifted_probit(probabilities: np.ndarray, change: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return ndtr(probit(probabilities, PROBABILITY_MARGIN) + change)


def namespace(*arrays: Any) -> Any:
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


class Expansion(NamedTuple):
    """Of a Bregman divergence, about any centre c:

    D(f, g) = D(f, c) + D(c, g) - (position(f) - position(c)) . (slope(g) - slope(c)).
    """

    position: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]


def _twice_log(values: np.ndarray) -> np.ndarray:
    return 2 * np.log(np.maximum(values, LEAST_POSITIVE))


def _twice_logit(values: np.ndarray) -> np.ndarray:
    return 2 * np.log(inside_unit(values) / (1 - inside_unit(values)))


EXPANSIONS: dict[Callable, Expansion] = {
    squared_error: Expansion(np.asarray, lambda values: 2 * values),
    squared_log_error: Expansion(np.log, _twice_log),
    twice_bernoulli_kl: Expansion(inside_unit, _twice_logit),
    twice_poisson_kl: Expansion(np.asarray, _twice_log),
    twice_categorical_kl: Expansion(inside_unit, lambda values: _twice_log(inside_unit(values))),
}
