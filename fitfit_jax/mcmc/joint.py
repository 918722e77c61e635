"""A model with several predictors, such as one for each class. Each takes a step in turn."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from fitfit_jax.likelihoods.protocol import Joint, Likelihood, Observed
from fitfit_jax.mcmc.gibbs import Draw, Model, State
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.protocol import Term


class JointModel(NamedTuple):
    """Every predictor has these terms. States and records are `Model`'s, stacked."""

    observed: Observed
    likelihood: Any
    terms: tuple[Term, ...]

    def init(self, num_slots: int) -> State:
        one, count = Model(*self).init(num_slots), self.likelihood.num_predictors
        return jax.tree.map(lambda part: np.stack([part] * count), one)

    def step(self, key: Array, state: State, progress: Any = 1.0) -> State:
        def step_one(index: Array, state: State) -> State:
            model = Model(self.observed, self.likelihood.given_others(index, state.fit), self.terms)
            new = model.step(jax.random.fold_in(key, index), get_at(state, index), progress)
            return set_at(state, new, index)

        return jax.lax.fori_loop(jnp.int32(0), self.likelihood.num_predictors, step_one, state)

    def record(self, state: State) -> Draw:
        return jax.vmap(Model(*self).record)(state)


def model_of(observed: Observed, likelihood: Likelihood, terms: tuple[Term, ...]) -> Any:
    return (JointModel if isinstance(likelihood, Joint) else Model)(observed, likelihood, terms)
