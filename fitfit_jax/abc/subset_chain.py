"""A Gibbs sampler for a forest and the subset that it may split on.

Given the forest, the data say nothing more about the subset. It must hold the variables in use,
and the prior of the trees depends on the others only through their number. So that number is
drawn from its exact conditional, and then the members are drawn uniformly.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Float

from fitfit_jax.abc.forests import split_variables
from fitfit_jax.abc.subsets import given_size, given_subset, log_subset_prior
from fitfit_jax.forest import sweep, trees
from fitfit_jax.forest.data import Data
from fitfit_jax.forest.prior import Prior, Tickets, as_tickets, closed_tickets, split_probability
from fitfit_jax.forest.sweep import State
from fitfit_jax.forest.trees import Forest
from fitfit_jax.models.bart_problem import Problem
from fitfit_jax.runtime.batching import stop_if_abandoned
from fitfit_jax.runtime.compilation import compiled

_BLOCK = 250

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
        width, log_prior = (
            len(problem.prior.split_weights),
            log_subset_prior(shapes, candidates.sum()),
        )
        fields: Any = (
            np.pad(candidates, (0, width - len(candidates))),
            np.pad(log_prior - log_prior.max(), (0, width + 1 - len(log_prior))).astype(np.float32),
            np.float32(share),
        )
        return cls(*fields)


def run_subset_chain(
    key: Array, problem: Problem, subsets: Subsets, num_sweeps: int, free_from: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sweeps x variables of flags: those in use, and those in the subset.

    The subset holds every candidate until the sweep `free_from`, so that the first, poor trees
    do not shut out variables that they have yet to try.
    """
    state, subset = problem.initial_state(), subsets.candidates
    data, prior, subsets = jax.device_put((problem.data, problem.prior, subsets))
    blocks, done = [], 0
    while done < num_sweeps:
        stop_if_abandoned()
        end = min(done + _BLOCK, num_sweeps)
        reached, state, subset, flags = _run_block(
            key, state, subset, data, prior, subsets, done, end, free_from, binary=problem.binary
        )
        blocks.append(np.asarray(flags)[: int(reached) - done])
        if (done := int(reached)) < end:
            state = state._replace(forest=trees.with_more_slots(state.forest))
    used, members = np.concatenate(blocks).swapaxes(0, 1)
    return used, members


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
    tickets = Tickets(one_each, one_each)
    nodes = jnp.concatenate([forest.split.node, forest.leaf])
    num_closed = trees.count(closed_tickets(forest, nodes[:, None, :], tickets))
    is_split = jnp.arange(len(nodes))[:, None] < len(forest.leaf)

    def at_size(size: Array) -> Array:
        num_open = size - num_closed
        splits = split_probability(given_size(prior, size, max_share), trees.depth(nodes), num_open)
        chance = jnp.where(is_split, splits / num_open, 1 - splits)
        return jnp.sum(jnp.log(jnp.where(nodes > 0, chance, 1)))

    return jax.vmap(at_size)(sizes)


@functools.partial(compiled, static_argnames="binary")
def _run_block(
    key: Array,
    state: State,
    subset: Flags,
    data: Data,
    prior: Prior,
    subsets: Subsets,
    start: int,
    end: int,
    free_from: int,
    *,
    binary: bool,
) -> Any:
    def goes_on(carry: tuple) -> Array:
        index, state, *_ = carry
        return (index < end) & ~trees.is_full(state.forest)

    def run_sweep(carry: tuple) -> tuple:
        index, state, subset, flags = carry
        sweep_key, subset_key = jax.random.split(jax.random.fold_in(key, index))
        own_prior = given_subset(prior, subset, subsets.max_split_share)
        state = state._replace(tickets=as_tickets(own_prior.split_weights))
        state, _ = sweep.step(sweep_key, state, data, own_prior, binary=binary)
        used = split_variables(state.forest, len(subset))
        drawn = redraw_subset(subset_key, state.forest, used, prior, subsets)
        subset = jnp.where(index < free_from, subset, drawn)
        return index + 1, state, subset, flags.at[index - start].set(jnp.stack([used, subset]))

    flags = jnp.zeros((_BLOCK, 2, len(subset)), bool)
    return lax.while_loop(goes_on, run_sweep, (start, state, subset, flags))
