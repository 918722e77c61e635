"""BART's forest as a term: one sweep over its trees."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float

from fitfit_jax.runtime.bitsets import RowValues
from fitfit_jax.runtime.compilation import single_kernel, static_field
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.runtime.randomness import normal
from fitfit_jax.terms.forest import sparsity, trees
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.hard import moves as tree_moves
from fitfit_jax.terms.forest.hard.backfit import backfit
from fitfit_jax.terms.forest.hard.dense_backfit import dense_backfit
from fitfit_jax.terms.forest.prior import Prior, SplitMass, as_mass, draw_leaf_variance
from fitfit_jax.terms.forest.rules import Predictors
from fitfit_jax.terms.forest.sparsity import Sparsity
from fitfit_jax.terms.forest.trees import Forest
from fitfit_jax.terms.protocol import Precision, Record, Shapes, Turn


class ForestState(NamedTuple):
    forest: Forest
    leaf_variance: Float[Array, ""]
    mass: SplitMass
    sparsity: Sparsity | None  # present under the sparsity prior
    acceptance: Float[Array, ""]  # the share of trees that moved in the last sweep


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class HardForest:
    """A sum of trees with hard splits."""

    predictors: Predictors
    prior: Prior
    num_trees: int = static_field()
    sparse: bool = static_field()

    def init(self, num_slots: int) -> ForestState:
        return ForestState(
            forest=trees.stumps(self.num_trees, num_slots),
            leaf_variance=self.prior.leaf_variance,
            mass=as_mass(self.prior.split_weights),
            sparsity=sparsity.init(self.prior) if self.sparse else None,
            acceptance=np.float32(1),  # type: ignore[arg-type]
        )

    def random_shapes(self, state: ForestState) -> Shapes:
        return [
            (tree_moves.NUM_WORDS, self.num_trees),
            (sparsity.NUM_WORDS * self.sparse, len(state.mass.held)),
            (len(state.forest.leaf), 1 + self.sparse, self.num_trees),
        ]

    def update(
        self, turn: Turn, state: ForestState, residual: RowValues, precision: Precision
    ) -> tuple[ForestState, RowValues]:
        """Draw each tree, the variance of a leaf, and the split weights."""
        forest, leaf_variance, mass, shares, _ = state
        move_bits, share_bits, slot_bits = turn.bits
        moves = tree_moves.propose(move_bits, forest, mass, self.predictors, self.prior)
        trial = trees.put(forest, moves.free, moves.split)
        # As one long loop this is vector code, however few the trees.
        noise = lax.optimization_barrier(normal(slot_bits[:, 0].ravel())).reshape(trial.leaf.shape)
        data = Data(self.predictors, precision.rows, precision.weights)
        given = self.prior._replace(leaf_variance=leaf_variance)
        # On the CPU, a batch of chains is fastest in turn, each with its own loop lengths.
        fit_trees = sequential_vmap(single_kernel(backfit)) if on_cpu() else dense_backfit
        accepted, value, residual = fit_trees(
            trial, moves, noise, residual, precision.variance, data, given
        )
        forest = tree_moves.apply(trial._replace(value=value), moves, accepted)

        # Learned from the first, poor trees, these two would shut out weak effects for good.
        drawn = single_kernel(draw_leaf_variance)(
            turn.gamma_bits, forest.leaf, forest.value, self.prior
        )
        leaf_variance = jnp.where(turn.progress < 3 / 4, leaf_variance, drawn)
        if shares is not None:
            shares, mass = jax.tree.map(
                functools.partial(jnp.where, turn.progress < 1 / 2),
                (shares, mass),
                sparsity.update(share_bits, slot_bits[:, 1], shares, mass, forest, self.prior),
            )
        acceptance = accepted.mean(dtype=jnp.float32)
        return ForestState(forest, leaf_variance, mass, shares, acceptance), residual

    def record(self, state: ForestState) -> Record:
        return Record(Snapshot.of(state.forest), state.acceptance)
