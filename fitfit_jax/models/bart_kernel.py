"""BART's sweep as a BlackJAX-style `init` and `step`, for those who compose their own samplers."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from fitfit_jax.data.checks import check_count
from fitfit_jax.data.response import Outcome, check_aligned, encode_data
from fitfit_jax.forest import sweep
from fitfit_jax.forest.bitsets import from_row_values, to_row_values
from fitfit_jax.forest.sweep import Info, State
from fitfit_jax.models.bart import Bart
from fitfit_jax.models.bart_problem import Problem

_step = jax.jit(sweep.step, static_argnames="binary")


@dataclass(frozen=True, eq=False)
class BartKernel:
    """Pure functions of a chain's state. They work under `jit`, `vmap` and `scan`."""

    problem: Problem
    num_rows: int
    num_slots: int
    sparse: bool

    def init(self, position: Any = None, rng_key: Array | None = None) -> State:
        """Single leaves at the mean of y. The arguments are BlackJAX's, and have no effect."""
        return jax.device_put(self.problem.initial_state(self.num_slots, sparse=self.sparse))

    def step(self, rng_key: Array, state: State) -> tuple[State, Info]:
        """One sweep. If `info.overflow` is ever true, run again with more `num_slots`."""
        problem = self.problem
        return _step(rng_key, state, problem.data, problem.prior, binary=problem.binary)

    def fit(self, state: State) -> Float[Array, "*batch rows"]:
        """f at the training rows: in the units of y, or on the probit scale."""
        trees = from_row_values(state.fit).reshape(*jnp.shape(state.noise_variance), -1)
        return self.problem.centre + self.problem.scale * trees[..., : self.num_rows]

    def sigma(self, state: State) -> Float[Array, "*batch"]:
        """The error sd in the units of y; one for a binary y."""
        return self.problem.sigma_unit * jnp.sqrt(state.noise_variance)

    def with_response(self, state: State, y: Float[Array, " rows"]) -> State:
        """The same trees, fitting a new continuous y: BART as one block of a Gibbs sampler."""
        if self.problem.binary or jnp.shape(y) != (self.num_rows,):
            raise ValueError(f"with_response needs a continuous y of {self.num_rows} rows.")
        scaled = (jnp.asarray(y) - self.problem.centre) / self.problem.scale
        target = to_row_values(scaled, len(self.problem.data.rows))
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
    """The sweep of `fit_bart(X, y, **settings)`, for trees of fewer than `num_slots` leaves."""
    check_aligned(X, weights, "weights")
    design, response = encode_data(X, y, outcome=outcome)
    check_count("num_slots", num_slots, least=2)
    if response.outcome == "binary" and weights is not None:
        raise ValueError("bart_kernel takes no weights for a binary y: repeat the rows instead.")
    model = Bart(**settings)
    problem = Problem.of(model, design, response, weights)
    return BartKernel(problem, design.num_rows, num_slots, model.sparse)
