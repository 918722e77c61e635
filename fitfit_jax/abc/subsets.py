"""The prior on subsets of the variables, and what a subset does to the prior on trees."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.terms.forest.prior import Prior, as_mass
from fitfit_jax.terms.intercepts import Intercepts

SubsetPrior = tuple[float, float] | Callable[[np.random.Generator, int], Any]

MAX_SPLIT_SHARE = 0.05


def beta_shapes(subset_prior: Any) -> tuple[float, float]:
    """The checked (a, b) of theta ~ Beta(a, b)."""
    shapes = tuple(subset_prior) if np.iterable(subset_prior) else ()
    if len(shapes) != 2 or not all(isinstance(s, Real) and 0 < float(s) < np.inf for s in shapes):
        raise ValueError(
            "subset_prior must be the two positive shapes (a, b) of a beta distribution, "
            f"not {subset_prior!r}."
        )
    return float(shapes[0]), float(shapes[1])


def draw_subset(rng: np.random.Generator, prior: SubsetPrior, num_variables: int) -> np.ndarray:
    """One flag a variable: from the user's function, or each true with probability theta."""
    if not callable(prior):
        return rng.random(num_variables) < rng.beta(*prior)
    subset = np.asarray(prior(rng, num_variables))
    if subset.shape != (num_variables,) or subset.dtype != bool:
        raise ValueError(
            f"subset_prior(rng, p) must return p = {num_variables} booleans, one for each "
            f"variable, but it returned {subset.dtype} values of shape {subset.shape}."
        )
    return subset


def log_subset_prior(shapes: tuple[float, float], num_variables: int) -> np.ndarray:
    """The log beta-binomial probability of any one subset of each size, from 0 to all."""
    from scipy.special import betaln

    (a, b), size = shapes, np.arange(num_variables + 1)
    return betaln(a + size, b + num_variables - size) - betaln(a, b)


def given_subset(
    model: Model, state: State, subset: Bool[Array, " variables"], max_share: Array
) -> tuple[Model, State]:
    """The model and state of trees that may split only on `subset`."""

    def restrict(term: Any, own: Any) -> tuple[Any, Any]:
        if isinstance(term, Intercepts):
            if term.between is None:
                return term, own
            between, its_state = restrict(term.between, own.between)
            return replace(term, between=between), own._replace(between=its_state)
        allowed = (subset & (term.prior.split_weights > 0)).astype("float32")
        prior = given_size(term.prior, allowed.sum(), max_share)._replace(split_weights=allowed)
        mass = jax.tree.map(jnp.full_like, own.mass, as_mass(allowed))  # for every predictor
        return replace(term, prior=prior), own._replace(mass=mass)

    terms, states = zip(*map(restrict, model.terms, state.terms), strict=True)
    return model._replace(terms=terms), state._replace(terms=states)


def given_size(prior: Prior, size: Array, max_share: Array) -> Prior:
    """Cap each variable's share of the chance that a node splits. The rest goes to not splitting.

    Without the cap, the trees of a small subset all split, whether or not it holds any signal.
    """
    return prior._replace(base=prior.base * (size * max_share).clip(max=1))
