"""Grow one tree from its root, and draw its leaves."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int32

from fitfit_jax.runtime.bitsets import RowValues, keep
from fitfit_jax.runtime.compilation import single_kernel
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.runtime.randomness import draw_bits, normal
from fitfit_jax.terms.forest import trees
from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.grow.histograms import Bins, as_pairs, histogram, num_bins
from fitfit_jax.terms.forest.grow.node import Choice, draw_split, num_words
from fitfit_jax.terms.forest.prior import Prior
from fitfit_jax.terms.forest.rules import rows_going_right
from fitfit_jax.terms.forest.sums import Sums, draw_leaf
from fitfit_jax.terms.forest.trees import Forest, Split

Members = Int32[Array, "slots words"]


class Growth(NamedTuple):
    """A tree, as a forest of one, and what is known of the leaf in each slot."""

    tree: Forest
    members: Members
    histograms: Sums
    choices: Choice
    newest: Int32[Array, ""]  # the slot of the last split, whose two leaves have yet to choose
    goes_on: Array


def grow(
    key: Array,
    partial: RowValues,
    variables: Int32[Array, " variables"],
    max_leaves: Array,
    num_slots: int,
    noise_variance: Array,
    bins: Bins,
    data: Data,
    prior: Prior,
) -> tuple[Forest, RowValues]:
    """Return a tree on `variables` for the residual of the other trees, and the new residual.

    Each leaf chooses once. Those that chose to split do so in the order of their evidence, which
    matters only if the tree reaches `max_leaves`.
    """
    shape = (len(variables), num_bins(data.predictors))
    leaf_bits, node_bits = draw_bits(key, (num_slots,), (num_slots, 2, num_words(*shape)))
    bins, pairs = bins[variables], as_pairs(partial, data)

    def split_one(growth: Growth) -> Growth:
        tree, members, histograms, choices, newest, _ = growth
        # Only the smaller child's rows are visited: its sibling has the rest of their parent's.
        # At first both children are the root, whose own histogram is written last.
        source = tree.split.source[newest, 0]
        is_smaller = data.size(members[newest]) < data.size(members[source])
        smaller, larger = (
            jnp.where(is_smaller, newest, source),
            jnp.where(is_smaller, source, newest),
        )
        counted = histogram(bins, pairs, members[smaller], data)
        histograms = set_at(histograms, get_at(histograms, source).less(counted), larger)
        histograms = set_at(histograms, counted, smaller)

        def choose(child: Array, choices: Choice) -> Choice:
            slot = jnp.where(child == 0, newest, source)
            choice = draw_split(
                node_bits[newest, child],
                tree,
                slot,
                get_at(histograms, slot),
                variables,
                noise_variance,
                data.predictors,
                prior,
            )
            return set_at(choices, choice, slot)

        choices = lax.fori_loop(0, 1 + (newest > 0), choose, choices)
        split, log_odds = get_at(choices, jnp.argmax(choices.log_odds))
        goes_on = (log_odds > -jnp.inf) & (newest + 1 < max_leaves)
        # A loop of one pass or none: unlike `cond`, it updates its arrays in place.
        tree, members = lax.fori_loop(
            newest + 1,
            newest + 1 + goes_on,
            lambda slot, old: (_branch(old[0], split, slot), _divide(old[1], split, slot, data)),
            (tree, members),
        )
        return Growth(tree, members, histograms, choices, newest + goes_on, goes_on)

    stump = trees.stumps(1, num_slots)
    undecided = jnp.full(num_slots, -jnp.inf, jnp.float32)
    growth = Growth(
        tree=stump,
        members=data.root_members(num_slots),
        histograms=Sums(*jnp.zeros((3, num_slots, *shape), jnp.float32)),
        choices=Choice(jax.tree.map(lambda field: field[:, 0], stump.split), undecided),
        newest=jnp.int32(0),
        goes_on=jnp.bool(True),
    )
    growth = lax.while_loop(lambda growth: growth.goes_on, split_one, growth)

    def draw_value(slot: Array, state: tuple) -> tuple:
        values, residual = state
        rows = growth.members[slot]
        leaf = data.sums(residual, rows)
        value = draw_leaf(leaf, normal(leaf_bits[slot]), noise_variance, prior.leaf_variance)
        return set_at(values, value, slot, 0), residual - keep(rows, value)

    values, residual = lax.fori_loop(0, growth.newest + 1, draw_value, (stump.value, partial))
    return growth.tree._replace(value=values), residual


def add_fit(values: RowValues, tree: Forest, data: Data) -> RowValues:
    """Add a tree's value at each row."""

    def add_step(slot: Array, state: tuple) -> tuple:
        members, values = state
        split = get_at(tree.split, slot, 0)
        members = _divide(members, split, slot, data)
        step = tree.value[slot, 0] - tree.value[split.source, 0]
        return members, values + keep(members[slot], step)

    start = (data.root_members(len(tree.leaf)), values + tree.value[0, 0])
    return lax.fori_loop(jnp.int32(1), trees.num_leaves(tree)[0], add_step, start)[1]


def _divide(members: Members, split: Split, slot: Array, data: Data) -> Members:
    """Move the rows that a split sends right into a free slot."""
    # Fused with what follows, the rule would be applied twice, and a word at a time.
    going_right = single_kernel(rows_going_right)(data.predictors, split.rule)
    divided = get_at(members, split.source)
    box = divided & going_right
    return set_at(set_at(members, divided ^ box, split.source), box, slot)


def _branch(tree: Forest, split: Split, slot: Array) -> Forest:
    tree = trees.put(tree, slot[None], jax.tree.map(lambda field: field[None], split))
    return tree._replace(leaf=set_at(tree.leaf, 2 * split.node, split.source, 0))
