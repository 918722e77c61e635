"""A Gibbs sampler for a forest and the subset that it may split on.

Given the forest, the data say nothing more about the subset. It must hold the variables in use,
and the prior of the trees depends on the others only through their number. So that number is
drawn from its exact conditional, and then the members are drawn uniformly.
"""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Float

from fitfit_jax.abc.forests import split_variables
from fitfit_jax.abc.subsets import given_size, given_subset, log_subset_prior
from fitfit_jax.mcmc.chain import run_chain
from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.models.bart.problem import Problem
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.hard.sweep import HardForest
from fitfit_jax.terms.forest.prior import Prior, SplitMass, closed_mass, split_probability
from fitfit_jax.terms.forest.trees import Forest

Flags = Bool[Array, " variables"]


class Subsets(NamedTuple):
    """The prior on the subset, and its effect on the trees."""

    candidates: Flags
    log_prior: Float[Array, " variables+1"]  # of one subset of each size
    max_split_share: Float[Array, ""]

    @classmethod
    def of(
        cls, problem: Problem, candidates: np.ndarray, shapes: tuple[float, float], share: float
    ) -> "Subsets":
        """Padded, as the problem's variables are."""
        width, log_prior = problem.num_variables, log_subset_prior(shapes, candidates.sum())
        fields: Any = (
            np.pad(candidates, (0, width - len(candidates))),
            np.pad(log_prior - log_prior.max(), (0, width + 1 - len(log_prior))).astype(np.float32),
            np.float32(share),
        )
        return cls(*fields)


class SubsetKernel(NamedTuple):
    """The state is the model's, and the subset.

    The subset holds every candidate through the warm-up, so that the first, poor trees do not shut
    out variables that they have yet to try.
    """

    model: Model
    subsets: Subsets

    def step(self, key: Array, carry: tuple[State, Flags], progress: Any) -> tuple[State, Flags]:
        sweep_key, subset_key = jax.random.split(key)
        model, state = given_subset(self.model, *carry, self.subsets.max_split_share)
        state, term = model.step(sweep_key, state), cast(HardForest, self.model.terms[-1])
        used = split_variables(state, len(carry[1]))
        drawn = redraw_subset(subset_key, state.terms[-1].forest, used, term.prior, self.subsets)
        return state, jnp.where(progress < 1, carry[1], drawn)

    def record(self, carry: tuple[State, Flags]) -> Bool[Array, "2 variables"]:
        return jnp.stack([split_variables(carry[0], len(carry[1])), carry[1]])


def run_subset_chain(
    key: Array, problem: Problem, subsets: Subsets, num_sweeps: int, free_from: int
) -> np.ndarray:
    """2 x sweeps x variables of flags: those in use, and those in the subset."""
    start = problem.initial_state(), subsets.candidates
    blocks = run_chain(key, SubsetKernel(problem.model, subsets), start, num_sweeps, free_from)
    return np.concatenate([block.records for block in blocks]).swapaxes(0, 1)


def redraw_subset(key: Array, forest: Forest, used: Flags, prior: Prior, subsets: Subsets) -> Flags:
    size_key, member_key = jax.random.split(key)
    spare = subsets.candidates & ~used
    num_used, num_spare = used.sum(dtype="float32"), spare.sum(dtype="float32")
    sizes = jnp.arange(len(subsets.log_prior), dtype=jnp.float32)
    extra = sizes - num_used
    log_ways = -gammaln(extra + 1) - gammaln(num_spare - extra + 1)
    log_trees = _log_tree_prior(forest, sizes, prior, subsets.max_split_share)
    log_weight = subsets.log_prior + log_ways + log_trees
    log_weight = jnp.where((extra >= 0) & (extra <= num_spare), log_weight, -jnp.inf)
    num_extra = extra[jax.random.categorical(size_key, log_weight)]

    lots = jnp.where(spare, jax.random.uniform(member_key, spare.shape), 2)
    drawn = jnp.zeros_like(used).at[jnp.argsort(lots)].set(sizes[:-1] < num_extra)
    return used | drawn


def _log_tree_prior(forest: Forest, sizes: Array, prior: Prior, max_share: Array) -> Array:
    """For subsets of each size, less the terms for the cuts, which do not depend on it."""
    one_each = jnp.ones(len(sizes), jnp.int32)
    mass = SplitMass(one_each, one_each)
    nodes = jnp.concatenate([forest.split.node, forest.leaf])
    num_closed = trees.count(closed_mass(forest, nodes[:, None, :], mass))
    is_split = jnp.arange(len(nodes))[:, None] < len(forest.leaf)

    def at_size(size: Array) -> Array:
        num_open = size - num_closed
        splits = split_probability(given_size(prior, size, max_share), trees.depth(nodes), num_open)
        chance = jnp.where(is_split, splits / num_open, 1 - splits)
        return jnp.sum(jnp.log(jnp.where(nodes > 0, chance, 1)))

    return jax.vmap(at_size)(sizes)
