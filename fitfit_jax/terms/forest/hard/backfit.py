"""Bayesian backfitting: each tree in turn decides its move and draws its leaves.

This is the only part of a sweep that touches every row for every tree. A tree is its first leaf's
value plus, for each split, a step on the *box* of rows that the split sends right. Rows are visited
for each box in use, never for free slots, and never for the first leaf: its sum is what the boxes
leave of the total, and its update is a shift that all rows share until the end of the sweep.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from fitfit_jax.runtime.bitsets import RowValues, keep
from fitfit_jax.runtime.compilation import kernel_loop
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.hard.moves import Moves, decide
from fitfit_jax.terms.forest.prior import Prior
from fitfit_jax.terms.forest.rules import rows_going_right
from fitfit_jax.terms.forest.sums import Sums, draw_leaf
from fitfit_jax.terms.forest.trees import Forest


class Fit(NamedTuple):
    """What the trees update beside `residual`. That of the whole forest is `residual - shift`."""

    shift: Float[Array, ""]
    total: Float[Array, ""]  # the weighted sum of `residual`
    value: Float[Array, "slots trees"]


class Measures(NamedTuple):
    """The tree in hand, by slot."""

    members: Int32[Array, "slots words"]  # the rows of each leaf
    boxes: Int32[Array, "slots words"]
    box_weight: Float[Array, " slots"]
    leaves: Sums


def backfit(
    trial: Forest,
    moves: Moves,
    noise: Float[Array, "slots trees"],
    residual: RowValues,
    noise_variance: Array,
    data: Data,
    prior: Prior,
) -> tuple[Bool[Array, " trees"], Float[Array, "slots trees"], RowValues]:
    """Return which moves were accepted, the new leaf values, and the new residual.

    `trial` holds each proposed split in its tree's free slot, and `noise` is standard normal.
    """
    num_slots, num_trees = trial.leaf.shape
    everything = data.sums(residual, data.rows)

    def update_tree(tree: Array, carry: tuple) -> tuple:
        residual, fit, measures, accepted = carry
        turn = _Turn(tree, get_at(moves, tree), trial, noise, noise_variance, data, prior)
        measures = turn.measure(residual, fit, everything, measures)
        accepts, measures = turn.decide(measures)
        fit = turn.draw_leaves(fit, measures, accepts)
        residual = turn.subtract(residual, fit.value, measures.boxes, turn.num_boxes(accepts))
        return residual, fit, measures, set_at(accepted, accepts, tree)

    by_slot = jnp.zeros(num_slots, jnp.float32)
    row_sets = jnp.zeros((num_slots, len(data.rows)), jnp.int32)
    start = (
        residual,
        Fit(jnp.float32(0), everything.partial, jnp.zeros_like(trial.value)),
        Measures(row_sets, row_sets, by_slot, Sums(by_slot, by_slot, by_slot)),
        jnp.zeros(num_trees, bool),
    )
    residual, fit, _, accepted = kernel_loop(0, num_trees, update_tree, start)
    return accepted, fit.value, residual - fit.shift


class _Turn(NamedTuple):
    """One tree's turn.

    The proposed split and the one that it would replace are *rivals*: both are measured, but only
    the winner takes rows from their leaf.
    """

    tree: Array
    move: Moves
    trial: Forest
    noise: Array
    noise_variance: Array
    data: Data
    prior: Prior

    def measure(
        self, residual: RowValues, fit: Fit, everything: Sums, measures: Measures
    ) -> Measures:
        """Send the rows down the tree, and sum the other trees' residual in each leaf."""

        def add_back(sums: Sums, slot: Array | int) -> Sums:
            return sums.plus(sums.weight * (get_at(self.trial.value, slot, self.tree) - fit.shift))

        def measure_box(slot: Array, old: Measures) -> Measures:
            split = get_at(self.trial.split, slot, self.tree)
            takes_rows = (slot != self.move.twig) & (slot != self.move.free)
            divided = get_at(old.members, split.source)
            going_right = rows_going_right(self.data.predictors, split.rule)
            boxes = set_at(old.boxes, divided & going_right, slot)
            box = get_at(boxes, slot)  # read back, or XLA would apply the rule again for each use
            left = divided ^ (box & -takes_rows.astype(jnp.int32))
            inside = add_back(self.data.sums(residual, box), slot)
            source = get_at(old.leaves, split.source).plus(inside.weight * self.old_step(slot))
            leaves = set_at(old.leaves, source.less(inside.only_if(takes_rows)), split.source)
            return Measures(
                members=set_at(set_at(old.members, left, split.source), box, slot),
                boxes=boxes,
                box_weight=set_at(old.box_weight, inside.weight, slot),
                leaves=set_at(leaves, inside, slot),
            )

        root = measures._replace(
            members=set_at(measures.members, ~jnp.zeros_like(self.data.rows), 0),
            leaves=set_at(measures.leaves, add_back(everything._replace(partial=fit.total), 0), 0),
        )
        return kernel_loop(1, self.move.free + self.move.adds, measure_box, root)

    def decide(self, measures: Measures) -> tuple[Bool[Array, ""], Measures]:
        """The Metropolis-Hastings step, after which the winner takes its rows."""
        move, leaves, boxes = self.move, measures.leaves, measures.boxes
        in_both = self.data.weight(get_at(boxes, move.twig) & get_at(boxes, move.free))
        new = get_at(leaves, move.free).plus(in_both * self.old_step(move.twig))
        accepts, left, right = decide(move, leaves, new, self.noise_variance, self.prior)
        # With no winner, this slot is one that is overwritten next or never read.
        slot = jnp.where(accepts & move.adds, move.free, jnp.maximum(move.twig, move.split.source))
        leaves = set_at(set_at(leaves, right, slot), left, move.split.source)
        return accepts, measures._replace(leaves=leaves)

    def draw_leaves(self, fit: Fit, measures: Measures, accepts: Array) -> Fit:
        """Draw each leaf's value."""

        def draw(slot: Array | int) -> Array:
            leaf, normal = get_at(measures.leaves, slot), get_at(self.noise, slot, self.tree)
            return draw_leaf(leaf, normal, self.noise_variance, self.prior.leaf_variance)

        def update_leaf(slot: Array, fit: Fit) -> Fit:
            beside = get_at(fit.value, self.source(slot), self.tree)
            drawn = jnp.where(accepts & (slot == self.move.twig), beside, draw(slot))
            value = set_at(fit.value, drawn, slot, self.tree)
            total = fit.total - self.change(value, slot) * get_at(measures.box_weight, slot)
            return Fit(fit.shift, total, value)

        first = draw(0)
        shift = fit.shift + first - get_at(self.trial.value, 0, self.tree)
        fit = fit._replace(shift=shift, value=set_at(fit.value, first, 0, self.tree))
        return kernel_loop(1, self.num_boxes(accepts) + 1, update_leaf, fit)

    def subtract(self, residual: RowValues, value: Array, boxes: Array, count: Array) -> RowValues:
        """Take the change from the residual, for two boxes in each pass over its memory."""

        def subtract_pair(pair: Array, residual: RowValues) -> RowValues:
            for slot in (2 * pair + 1, 2 * pair + 2):
                change = jnp.where(slot <= count, self.change(value, slot), 0)
                residual -= keep(get_at(boxes, slot), change)
            return residual

        return kernel_loop(0, (count + 1) // 2, subtract_pair, residual)

    def num_boxes(self, accepts: Array) -> Array:
        return self.move.free - 1 + (accepts & self.move.adds)

    def source(self, slot: Array) -> Array:
        return get_at(self.trial.split.source, slot, self.tree)

    def step(self, value: Array, slot: Array) -> Array:
        return get_at(value, slot, self.tree) - get_at(value, self.source(slot), self.tree)

    def old_step(self, slot: Array) -> Array:
        return self.step(self.trial.value, slot)

    def change(self, value: Array, slot: Array) -> Array:
        return self.step(value, slot) - self.old_step(slot)
