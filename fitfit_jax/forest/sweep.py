"""One sweep of the BART sampler, as a pure `init` and `step`."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Bool, Float, UInt32

from fitfit_jax.forest import moves as tree_moves
from fitfit_jax.forest import sparsity, trees
from fitfit_jax.forest.backfit import backfit
from fitfit_jax.forest.bitsets import RowValues, add_up
from fitfit_jax.forest.data import Data
from fitfit_jax.forest.dense_backfit import dense_backfit
from fitfit_jax.forest.prior import Prior, Tickets, as_tickets
from fitfit_jax.forest.randomness import GAMMA_DICE, log_gamma, normal, normal_above, roll
from fitfit_jax.forest.sparsity import Sparsity
from fitfit_jax.forest.trees import Forest
from fitfit_jax.runtime.compilation import single_kernel
from fitfit_jax.runtime.devices import on_cpu


class State(NamedTuple):
    """Where a chain stands."""

    forest: Forest
    target: RowValues  # what the trees fit: y, or a binary y's latent normal less the offset
    residual: RowValues
    noise_variance: Float[Array, ""]
    leaf_variance: Float[Array, ""]
    tickets: Tickets
    sparsity: Sparsity | None  # present under the sparsity prior

    @property
    def fit(self) -> RowValues:
        """The sum of the trees at every row of the data."""
        return self.target - self.residual


class Info(NamedTuple):
    """What a sweep reports."""

    acceptance: Float[Array, ""]  # the share of trees that moved
    overflow: Bool[Array, ""]  # a tree had no slot for its proposal: redo the sweep with more


def init(
    data: Data,
    prior: Prior,
    noise_variance: Array,
    *,
    num_trees: int,
    num_slots: int,
    sparse: bool = False,
) -> State:
    """Start from single leaves of value zero."""
    return State(
        forest=trees.stumps(num_trees, num_slots),
        target=data.y,
        residual=data.y,
        noise_variance=noise_variance,
        leaf_variance=prior.leaf_variance,
        tickets=as_tickets(prior.split_weights),
        sparsity=sparsity.init(prior) if sparse else None,
    )


def step(
    key: Array, state: State, data: Data, prior: Prior, *, binary: bool = False
) -> tuple[State, Info]:
    """Draw the latent normals of a binary y, each tree, the variances, and the split weights."""
    forest, target, residual, noise_variance, leaf_variance, tickets, shares = state
    num_slots, num_trees = forest.leaf.shape
    latent_dice, variance_dice, move_dice, share_dice, slot_dice = roll(
        key,
        target.shape if binary else (0,),
        (GAMMA_DICE, 2),
        (tree_moves.NUM_DICE, num_trees),
        (0,) if shares is None else (sparsity.NUM_DICE, len(tickets.held)),
        (num_slots, 1 if shares is None else 2, num_trees),
    )
    if binary:
        residual = draw_latent_error(latent_dice, prior.offset + state.fit, data.y)
        target = state.fit + residual

    moves = tree_moves.propose(move_dice, forest, tickets, data.predictors, prior)
    trial = trees.put(forest, moves.free, moves.split)
    # As one long loop this is vector code, however few the trees.
    noise = lax.optimization_barrier(normal(slot_dice[:, 0].ravel())).reshape(num_slots, num_trees)
    given = prior._replace(leaf_variance=leaf_variance)
    # On the CPU, a batch of chains is fastest one after another, each with its own loop lengths.
    fit_trees = sequential_vmap(single_kernel(backfit)) if on_cpu() else dense_backfit
    accepted, value, residual = fit_trees(
        trial, moves, noise, residual, noise_variance, data, given
    )
    info = Info(accepted.mean(dtype=jnp.float32), trees.is_full(forest))
    forest = tree_moves.apply(trial._replace(value=value), moves, accepted)

    draw = single_kernel(functools.partial(draw_variances, binary=binary))
    variances = draw(variance_dice, forest, residual, data, prior)
    if shares is not None:
        shares, tickets = sparsity.update(
            share_dice, slot_dice[:, 1], shares, tickets, forest, prior
        )
    return State(forest, target, residual, *variances, tickets, shares), info


def draw_variances(
    dice: UInt32[Array, "dice 2"],
    forest: Forest,
    residual: RowValues,
    data: Data,
    prior: Prior,
    *,
    binary: bool,
) -> tuple[Array, Array]:
    """The variances of the noise and of a leaf. Each is a sum of squares over a chi-squared."""
    num_leaves = trees.num_leaves(forest).sum(dtype=jnp.float32)
    freedom = jnp.stack([prior.noise_df + data.size(data.rows), 1 + num_leaves])
    chi_squared = 2 * jnp.exp(log_gamma(dice, freedom / 2))
    noise_squares = prior.noise_df * prior.noise_scale + data.total(residual**2, data.rows)
    leaf_squares = prior.leaf_scale + add_up(forest.value.ravel() ** 2)
    noise = jnp.float32(1) if binary else noise_squares / chi_squared[0]
    leaf = jnp.where(prior.leaf_scale > 0, leaf_squares / chi_squared[1], prior.leaf_variance)
    return noise, leaf


def draw_latent_error(dice: Array, mean: RowValues, y: RowValues) -> RowValues:
    """Albert and Chib (1993): the latent normal is positive exactly where y is 1."""
    sign = 2 * y - 1
    return sign * normal_above(dice, -sign * mean)
