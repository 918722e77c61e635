"""BART's sweep as a BlackJAX-style `init` and `step`, for those who compose their own samplers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.response import Outcome, check_aligned, encode_data
from fitfit_jax.likelihoods.outcomes import OUTCOMES, check_plain
from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.models.bart.settings import Bart
from fitfit_jax.runtime.bitsets import from_row_values, to_row_values
from fitfit_jax.terms.forest.trees import is_full

_step = jax.jit(Model.step)


class Info(NamedTuple):
    """What a sweep reports."""

    acceptance: Float[Array, ""]  # the share of trees that moved
    overflow: Bool[Array, ""]  # a tree had no slot for its proposal: redo the sweep with more


@dataclass(frozen=True, eq=False)
class BartKernel:
    """Pure functions of a chain's state. They work under `jit`, `vmap` and `scan`."""

    problem: Problem
    num_rows: int
    num_slots: int
    outcome: Outcome

    def init(self, position: Any = None, rng_key: Array | None = None) -> State:
        """Single leaves at the mean of y. The arguments are BlackJAX's, and have no effect."""
        return jax.device_put(self.problem.initial_state(self.num_slots))

    def step(self, rng_key: Array, state: State) -> tuple[State, Info]:
        """One sweep. If `info.overflow` is ever true, run again with more `num_slots`."""
        new = _step(self.problem.model, rng_key, state)
        return new, Info(new.terms[-1].acceptance, is_full(state))

    def fit(self, state: State) -> Float[Array, "*batch rows"]:
        """f at the training rows: in the units of y, or on the probit scale."""
        trees = from_row_values(state.fit).reshape(*jnp.shape(state.terms[-1].acceptance), -1)
        return self.problem.units.centre + self.problem.units.scale * trees[..., : self.num_rows]

    def sigma(self, state: State) -> Float[Array, "*batch"]:
        """The error sd in the units of y; one for a binary y."""
        model = self.problem.model
        variance = model.likelihood.precision(state.likelihood, model.observed).variance
        return (
            jnp.full_like(state.terms[-1].acceptance, self.problem.units.sigma_unit) * variance**0.5
        )

    def with_response(self, state: State, y: Float[Array, " rows"]) -> State:
        """The same trees, fitting a new continuous y: BART as one block of a Gibbs sampler."""
        if not OUTCOMES[self.outcome].has_scale or jnp.shape(y) != (self.num_rows,):
            raise ValueError(f"with_response needs a continuous y of {self.num_rows} rows.")
        scaled = (jnp.asarray(y) - self.problem.units.centre) / self.problem.units.scale
        target = to_row_values(scaled, len(self.problem.model.observed.rows))
        return state._replace(target=target, residual=target - state.fit)


def bart_kernel(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    outcome: Outcome | None = None,
    num_slots: int = 64,
    **settings: Any,
) -> BartKernel:
    """The sweep of `fit_bart(X, y, **settings)`, for trees of fewer than `num_slots` leaves.

    Example:
        >>> import fitfit_jax as ff
        >>> import jax
        >>> X, y, _, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> kernel = ff.bart_kernel(X, y, num_trees=20)
        >>> state, info = kernel.step(jax.random.key(0), kernel.init())
        >>> kernel.fit(state).shape
        (200,)
    """
    check_aligned(X, weights, "weights")
    design, response = encode_data(X, y, outcome=outcome)
    check_plain(response.outcome, "bart_kernel")
    check_count("num_slots", num_slots, least=2)
    if weights is not None and not OUTCOMES[response.outcome].has_scale:
        raise ValueError("bart_kernel takes no weights for a binary y: repeat the rows instead.")
    model = Bart(**settings)
    if model.likelihood is not None:
        raise ValueError(
            "bart_kernel runs the textbook model: leave out likelihood, or use fit_bart."
        )
    problem = Problem.of(model, design, response, weights)
    return BartKernel(problem, design.num_rows, num_slots, response.outcome)
