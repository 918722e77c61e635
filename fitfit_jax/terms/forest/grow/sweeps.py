"""The forest as a term whose trees are grown anew, each to fit what the others leave."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32

from fitfit_jax.runtime.bitsets import RowValues
from fitfit_jax.runtime.randomness import key_at
from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.grow.histograms import Bins
from fitfit_jax.terms.forest.grow.tree import add_fit, grow
from fitfit_jax.terms.forest.hard.sweep import ForestState, HardForest
from fitfit_jax.terms.forest.prior import draw_leaf_variance
from fitfit_jax.terms.forest.trees import Forest
from fitfit_jax.terms.protocol import Precision, Shapes, Turn


class Regrowth(NamedTuple):
    """Takes the place of `term` in one step, and grows its trees from `start` to `end`."""

    term: HardForest
    bins: Bins
    variables: Int32[np.ndarray, "trees variables"]  # those that each tree may split on
    max_leaves: int
    share: float  # how much of its leaf values each tree keeps
    start: int
    end: int

    def random_shapes(self, state: ForestState) -> Shapes:
        return []

    def update(
        self, turn: Turn, state: ForestState, residual: RowValues, precision: Precision
    ) -> tuple[ForestState, RowValues]:
        data = Data(self.term.predictors, precision.rows, precision.weights)

        def regrow(index: Array, carry: tuple) -> tuple:
            forest, residual = carry
            old = jax.tree.map(lambda field: lax.dynamic_slice_in_dim(field, index, 1, 1), forest)
            partial = add_fit(residual, old, data)
            new, residual = grow(
                key_at(turn.key, 1 + index),
                partial,
                self.variables[index],
                jnp.asarray(self.max_leaves),
                len(forest.leaf),
                precision.variance,
                self.bins,
                data,
                self.term.prior._replace(leaf_variance=state.leaf_variance),
            )
            new = new._replace(value=self.share * new.value)
            put = functools.partial(lax.dynamic_update_slice_in_dim, start_index=index, axis=1)
            return jax.tree.map(put, forest, new), residual + (1 - self.share) * (
                partial - residual
            )

        forest, residual = lax.fori_loop(self.start, self.end, regrow, (state.forest, residual))
        variance = draw_leaf_variance(turn.gamma_bits, forest.leaf, forest.value, self.term.prior)
        return state._replace(forest=forest, leaf_variance=variance), residual


def draw_variables(
    rng: np.random.Generator, forest: Forest, split_weights: np.ndarray, size: int
) -> np.ndarray:
    """For each tree, variables drawn without replacement. Each split adds to its variable's odds.

    Too few variables are padded with barred ones, so that narrow tables share their code.
    """
    size = min(size, 4 * -(-max(int(np.count_nonzero(split_weights)), 1) // 4))
    in_use = forest.split.rule.variable[forest.split.node > 0]
    odds = split_weights * (1 + np.bincount(in_use, minlength=len(split_weights)))
    race = odds / rng.exponential(size=(forest.leaf.shape[1], len(odds)))
    return np.argsort(-race, axis=1)[:, :size].astype(np.int32)
