"""The soft forest as a term: a few passes over its trees."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32

from fitfit_jax.runtime.bitsets import RowValues, from_row_values, keep, to_row_values
from fitfit_jax.runtime.compilation import single_kernel, static_field
from fitfit_jax.runtime.randomness import normal
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.prior import Prior, as_mass, draw_leaf_variance
from fitfit_jax.terms.forest.soft import moves as tree_moves
from fitfit_jax.terms.forest.soft.backfit import Given, Rivals, backfit
from fitfit_jax.terms.forest.soft.draws import SoftSnapshot
from fitfit_jax.terms.forest.soft.gates import Gate
from fitfit_jax.terms.forest.soft.moves import Trees
from fitfit_jax.terms.forest.soft.urn import Urn
from fitfit_jax.terms.protocol import Precision, Record, Shapes, Turn

PASSES = 4  # in a sweep: the trees mix far more slowly than all else in a model
_MEMORY = 0.98  # of `usage`, from one sweep of the warm-up to the next


class SoftState(NamedTuple):
    trees: Trees
    urn: Urn
    leaf_variance: Float[Array, ""]
    usage: Float[Array, " variables"]  # the splits on each, late in the warm-up
    acceptance: Float[Array, ""]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SoftForest:
    """A sum of trees with soft splits. The prior's `split_weights` add up to one, or are zero.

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
        return SoftState(stumps, urn, self.prior.leaf_variance, zeros, zeros[0])

    def random_shapes(self, state: SoftState) -> Shapes:
        num_slots = len(state.trees.forest.leaf)
        return [
            (PASSES, tree_moves.NUM_WORDS, self.num_trees),
            (2,),
            (num_slots, PASSES, self.num_trees),
        ]

    def update(
        self, turn: Turn, state: SoftState, residual: RowValues, precision: Precision
    ) -> tuple[SoftState, RowValues]:
        """Draw the trees, the variance of a leaf, and how sparse the splits are."""
        move_bits, pull_bits, leaf_bits = turn.bits
        weights, num_rows = self.prior.split_weights, self.columns.shape[1]
        relative = keep(precision.rows, 1.0 if precision.weights is None else precision.weights)
        by_row, before = (from_row_values(values)[:num_rows] for values in (relative, residual))
        given = Given(self.columns, by_row / precision.variance, 1 / state.leaf_variance, weights)
        offers = as_mass(self.promise + state.usage / (1 + state.usage.sum()))

        def one_pass(carry: tuple, random: tuple[Array, Array]) -> tuple[tuple, Array]:
            old, left, urn = carry
            new, moves = tree_moves.propose(random[0], old, offers, self.prior)
            rivals = jax.tree.map(lambda *sides: jnp.stack(sides), *map(self._rival, (old, new)))
            accepted, changes, left, urn = single_kernel(backfit)(
                rivals, moves, random[1], left, urn, given
            )
            forest, bandwidth = jax.tree.map(functools.partial(jnp.where, accepted), new, old)
            drawn = Trees(forest._replace(value=forest.value + changes), bandwidth)
            return (drawn, left, urn), accepted

        noise = lax.optimization_barrier(normal(leaf_bits.ravel())).reshape(leaf_bits.shape)
        (drawn, after, urn), accepted = lax.scan(
            one_pass, (state.trees, before, state.urn), (move_bits, noise.swapaxes(0, 1))
        )

        # Learned from the first, poor trees, these two would shut out weak effects for good.
        forest = drawn.forest
        variance = draw_leaf_variance(turn.gamma_bits, forest.leaf, forest.value, self.prior)
        variance = jnp.where(turn.progress < 1 / 2, state.leaf_variance, variance)
        if self.sparse:
            pull = urn.draw_pull(pull_bits, forest, weights)
            urn = urn._replace(pull=jnp.where(turn.progress < 1 / 4, 0, pull))
        usage = _MEMORY * state.usage + (1 - _MEMORY) * urn.counts
        usage = jnp.where(turn.progress < 1, usage, state.usage)
        state = SoftState(drawn, urn, variance, usage, accepted.mean(dtype=jnp.float32))
        return state, residual + to_row_values(after - before, len(precision.rows))

    def record(self, state: SoftState) -> Record:
        snapshot = SoftSnapshot(Snapshot.of(state.trees.forest), state.trees.bandwidth)
        return Record(snapshot, state.acceptance)

    def _rival(self, side: Trees) -> Rivals:
        forest, rule = side.forest, side.forest.split.rule
        gate = Gate.of(rule, side.bandwidth, self.num_levels[rule.variable])
        return Rivals(trees.num_leaves(forest), forest.split.source, gate, forest.value)
