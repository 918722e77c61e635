"""Backfitting for accelerators: the same draws as `backfit`, from a few wide operations a tree.

A loop whose length depends on the tree makes an accelerator wait for the host at every turn. So
each tree visits all its slots at once, and all that needs no residual is done beforehand, for all
trees together.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int32

from fitfit_jax.runtime.bitsets import WORD, RowValues, from_row_values, to_row_values
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.hard.moves import Moves, decide
from fitfit_jax.terms.forest.prior import Prior
from fitfit_jax.terms.forest.rules import rows_going_right
from fitfit_jax.terms.forest.sums import Sums, draw_leaf
from fitfit_jax.terms.forest.trees import Forest

_TREES_A_TURN = 4

BySlot = Float[Array, " slots"]
ByWord = Float[Array, "words 32"]  # in row order, so that neighbouring threads read the same word


class _Tree(NamedTuple):
    """One tree, by slot. The two rivals' slots hold their boxes, and the others their leaves."""

    move: Moves
    members: Int32[Array, "slots words"]
    own: Sums  # of the tree's own fit, which the residual lacks
    level: BySlot  # the tree is the sum of these, each on its members: a rival's is a step
    noise: BySlot


def dense_backfit(
    trial: Forest,
    moves: Moves,
    noise: Float[Array, "slots trees"],
    residual: RowValues,
    noise_variance: Array,
    data: Data,
    prior: Prior,
) -> tuple[Bool[Array, " trees"], Float[Array, "slots trees"], RowValues]:
    """Takes and returns what `backfit` does."""
    prepare = functools.partial(_prepare, end=jnp.max(moves.free + moves.adds), data=data)
    forest = jax.vmap(prepare, in_axes=(1, 0, 1))(trial, moves, noise)
    weights = jnp.float32(1) if data.weights is None else _by_word(data.weights)

    def update_tree(residual: ByWord, tree: _Tree) -> tuple[ByWord, Array]:
        sets = [_flags(rows) for rows in tree.members]
        sums = _sum_over_each(sets, jnp.where(_flags(data.rows), residual * weights, 0))
        accepts, value, level = _draw(tree, tree.own.plus(sums), noise_variance, prior)
        # As one array the draw is one kernel, which the barrier keeps out of the rows' own.
        drawn = jnp.stack([jnp.full_like(value, accepts), value, level - tree.level])
        drawn = lax.optimization_barrier(drawn)
        *_, changes = drawn
        pairs = zip(sets, changes, strict=True)
        return residual - sum(jnp.where(rows, change, 0) for rows, change in pairs), drawn

    residual, drawn = lax.scan(update_tree, _by_word(residual), forest, unroll=_TREES_A_TURN)
    accepted, value, _ = drawn.transpose(1, 2, 0)
    return accepted[0] > 0, value, to_row_values(residual.ravel(), len(data.rows))


def _prepare(tree: Forest, move: Moves, noise: BySlot, *, end: Array, data: Data) -> _Tree:
    """Send the rows down a tree, and sum all that does not change in the sweep."""

    def divide(slot: Array, members: Array) -> Array:
        split = get_at(tree.split, slot)
        divided = get_at(members, split.source)
        box = divided & rows_going_right(data.predictors, split.rule)
        box = jnp.where(slot < move.free + move.adds, box, 0)
        left = jnp.where((slot == move.twig) | (slot == move.free), divided, divided ^ box)
        return set_at(set_at(members, left, split.source), box, slot)

    members = lax.fori_loop(jnp.int32(1), end, divide, data.root_members(len(noise)))
    weight, size = jax.vmap(data.weight)(members), jax.vmap(data.size)(members)

    is_source, is_old, is_new = _roles(move, len(noise))
    old_step = move.removes * (tree.value[move.twig] - tree.value[move.split.source])
    in_both = data.weight(members[move.twig] & members[move.free])
    in_old_box = is_source * weight[move.twig] + is_new * in_both
    own = Sums(weight * tree.value + in_old_box * old_step, weight, size)
    return _Tree(move, members, own, jnp.where(is_old, old_step, tree.value * ~is_new), noise)


def _draw(
    tree: _Tree, sums: Sums, noise_variance: Array, prior: Prior
) -> tuple[Bool[Array, ""], BySlot, BySlot]:
    """Decide the move and draw the leaves. Return the decision, the values and the new levels."""
    move, num_slots = tree.move, len(tree.noise)
    accepts, left_sums, _ = decide(move, sums, get_at(sums, move.free), noise_variance, prior)

    variances = noise_variance, prior.leaf_variance
    left = draw_leaf(left_sums, get_at(tree.noise, move.split.source), *variances)
    is_source, is_old, is_new = _roles(move, num_slots)
    is_left = is_source | jnp.where(accepts, is_old, is_new)
    value = jnp.where(is_left, left, draw_leaf(sums, tree.noise, *variances))
    value *= jnp.arange(num_slots) < move.free + move.adds
    return accepts, value, value - (is_old | is_new) * left


def _roles(move: Moves, num_slots: int) -> tuple[Array, Array, Array]:
    """Flags for the slot of the leaf that the move divides, and for its old and new split."""
    slots = jnp.arange(num_slots)
    is_old, is_new = move.removes & (slots == move.twig), move.adds & (slots == move.free)
    return slots == move.split.source, is_old, is_new


def _sum_over_each(sets: list[Array], values: ByWord) -> BySlot:
    """One reduction with many results, so that it reads the values once."""
    terms = [jnp.where(rows, values, 0) for rows in sets]
    zeros = [jnp.float32(0)] * len(terms)
    return jnp.stack(lax.reduce(terms, zeros, functools.partial(jax.tree.map, lax.add), (0, 1)))


def _by_word(values: RowValues) -> ByWord:
    return from_row_values(values).reshape(-1, WORD)


def _flags(rows: Int32[Array, " words"]) -> Bool[Array, "words 32"]:
    return rows[:, None] >> jnp.arange(WORD, dtype=jnp.int32) & 1 == 1
