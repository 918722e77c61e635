"""The soft forest as a term: a few passes over its trees."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32

from fitfit_jax.runtime.bitsets import RowValues, add_up, from_row_values, keep, to_row_values
from fitfit_jax.runtime.compilation import static_field
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.runtime.randomness import normal
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.prior import Prior, as_mass, draw_leaf_variance
from fitfit_jax.terms.forest.soft import moves as tree_moves
from fitfit_jax.terms.forest.soft.backfit import Block, ByRow, Fit, Given, backfit
from fitfit_jax.terms.forest.soft.basis import Rivals, leaf_values
from fitfit_jax.terms.forest.soft.dense_backfit import DenseBlock
from fitfit_jax.terms.forest.soft.draws import SoftSnapshot
from fitfit_jax.terms.forest.soft.gates import Gate
from fitfit_jax.terms.forest.soft.moves import Trees
from fitfit_jax.terms.forest.soft.urn import Urn
from fitfit_jax.terms.protocol import Precision, Record, Shapes, Turn

_ROWS_A_SWEEP, _PASSES = 2048, (2, 4)  # the trees mix more slowly than all else in a model
_MOST_INFORMATION = 1e5  # of the data over the prior: float32 then keeps two digits of the prior
_MEMORY = 0.98  # of `usage`, from one sweep of the warm-up to the next


def num_passes(num_rows: int) -> int:
    """In a sweep. More rows make each dearer, and leave less to average over."""
    return int(np.clip(round(_ROWS_A_SWEEP / num_rows), *_PASSES))


class SoftState(NamedTuple):
    trees: Trees  # their values are the coefficients of contrasts
    level: Float[Array, ""]
    urn: Urn
    leaf_variance: Float[Array, ""]
    usage: Float[Array, " variables"]  # the splits on each, late in the warm-up
    acceptance: Float[Array, ""]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SoftForest:
    """A level plus soft trees. The prior's `split_weights` add up to one, or are zero.

    Moves try variables by their `promise`, and by how much the warm-up used them. That changes how
    soon the chain mixes, and not what it converges to.
    """

    columns: Float[Array, "variables rows"]  # positions on the axes
    num_levels: Int32[Array, " variables"]
    promise: Float[Array, " variables"]
    prior: Prior
    num_trees: int = static_field()
    sparse: bool = static_field()

    def init(self, num_slots: int) -> SoftState:
        zeros: Any = np.zeros(len(self.promise), np.float32)
        bandwidth: Any = np.full(self.num_trees, tree_moves.MEAN_BANDWIDTH, np.float32)
        stumps = Trees(trees.stumps(self.num_trees, num_slots), bandwidth)
        urn = Urn(zeros, zeros[0], zeros[0])
        return SoftState(stumps, zeros[0], urn, self.prior.leaf_variance, zeros, zeros[0])

    def random_shapes(self, state: SoftState) -> Shapes:
        num_slots, passes = len(state.trees.forest.leaf), num_passes(self.columns.shape[1])
        return [
            (passes, tree_moves.NUM_WORDS, self.num_trees),
            (2,),
            (num_slots, passes, self.num_trees),
        ]

    def update(
        self, turn: Turn, state: SoftState, residual: RowValues, precision: Precision
    ) -> tuple[SoftState, RowValues]:
        """Draw the trees, the variance of a leaf, and how sparse the splits are."""
        move_bits, pull_bits, leaf_bits = turn.bits
        weights, num_rows = self.prior.split_weights, self.columns.shape[1]
        relative = keep(precision.rows, 1.0 if precision.weights is None else precision.weights)
        by_row, before = (from_row_values(values)[:num_rows] for values in (relative, residual))
        by_row, kept = _within_rounding(by_row / precision.variance, state.leaf_variance)
        level_variance = self.num_trees * self.prior.leaf_variance
        given = Given(self.columns, by_row, 1 / state.leaf_variance, 1 / level_variance, weights)
        offers = as_mass(self.promise + state.usage / (1 + state.usage.sum()))

        def one_pass(carry: tuple, random: tuple[Array, Array]) -> tuple[tuple, Array]:
            old, *rest = carry
            new, moves = tree_moves.propose(random[0], old, offers, self.prior, self.num_levels)
            rivals = jax.tree.map(lambda *sides: jnp.stack(sides), *map(self._rival, (old, new)))
            fit = Fit(jnp.zeros(self.num_trees, bool), old.forest.value, *rest)
            fit = backfit(rivals, moves, random[1], fit, given, Block if on_cpu() else DenseBlock)
            forest, bandwidth = jax.tree.map(functools.partial(jnp.where, fit.accepted), new, old)
            forest = forest._replace(value=jnp.where(forest.leaf > 0, fit.coefficients, 0))
            return (Trees(forest, bandwidth), fit.level, fit.residual, fit.urn), fit.accepted

        noise = lax.optimization_barrier(normal(leaf_bits.ravel())).reshape(leaf_bits.shape)
        (drawn, level, after, urn), accepted = lax.scan(
            one_pass,
            (state.trees, state.level, before, state.urn),
            (move_bits, noise.swapaxes(0, 1) * jnp.sqrt(kept)),
        )

        # Learned from the first, poor trees, these two would shut out weak effects for good.
        forest = drawn.forest
        variance = draw_leaf_variance(turn.gamma_bits, forest.split.node, forest.value, self.prior)
        variance = jnp.where(turn.progress < 1 / 2, state.leaf_variance, variance)
        if self.sparse:
            pull = urn.draw_pull(pull_bits, forest, weights)
            urn = urn._replace(pull=jnp.where(turn.progress < 1 / 4, 0, pull))
        usage = _MEMORY * state.usage + (1 - _MEMORY) * urn.counts
        usage = jnp.where(turn.progress < 1, usage, state.usage)
        state = SoftState(drawn, level, urn, variance, usage, accepted.mean(dtype=jnp.float32))
        return state, residual + to_row_values(after - before, len(precision.rows))

    def record(self, state: SoftState) -> Record:
        forest, bandwidth = state.trees
        values = leaf_values(forest.value) + state.level / self.num_trees
        snapshot = SoftSnapshot(Snapshot.of(forest._replace(value=values)), bandwidth)
        return Record(snapshot, state.acceptance)

    def _rival(self, side: Trees) -> Rivals:
        forest, rule = side.forest, side.forest.split.rule
        gate = Gate.of(rule, side.bandwidth, self.num_levels[rule.variable])
        return Rivals(trees.num_leaves(forest) - 1, forest.split.source, gate)


def _within_rounding(precision: ByRow, leaf_variance: Array) -> tuple[ByRow, Array]:
    """Where y has next to no noise, the prior would be lost in the rounding of the data's sums.

    The most precise rows then count for less, and this also gives the share that a row keeps on
    average. Draws of the leaves narrow by as much, or their scatter would pass for wild errors.
    """
    most = _MOST_INFORMATION / leaf_variance
    safe = jnp.minimum(precision, most / len(precision))
    excess = precision - safe
    left = safe + excess * ((most - add_up(safe)) / (add_up(excess) + 1e-30)).clip(0, 1)
    is_used = (precision > 0).astype(jnp.float32)
    shares = jnp.where(excess > 0, left / precision, is_used)
    return left, add_up(shares) / jnp.maximum(add_up(is_used), 1)
