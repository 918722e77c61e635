"""A forest as slots x trees arrays: each tree is a list of splits.

Slot 0 starts with every row. The split in slot `s` takes the rows that go right out of the leaf in
the earlier slot `source[s]`, and they become leaf `s`. Nodes are named as in a heap: the root is 1,
the children of `n` are `2n` and `2n + 1`, and 0 marks a free slot. Trees come last so that work on
all trees at once is vector code.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int32

from fitfit_jax.terms.forest.rules import Rule

MAX_DEPTH = 30  # the deepest name that fits a signed 32-bit integer

ByTree = Int32[Array, " trees"]
SlotFlags = Bool[Array, "slots trees"]


class Split(NamedTuple):
    """A rule at a node."""

    node: Int32[Array, "*batch"]
    source: Int32[Array, "*batch"]
    rule: Rule
    closes_left: Bool[Array, "*batch"]  # whether the left child has no cut left on this variable
    closes_right: Bool[Array, "*batch"]


class Forest(NamedTuple):
    """Used slots come first. Slot 0 holds no split, and free slots hold zeros."""

    split: Split
    leaf: Int32[Array, "slots trees"]
    value: Float[Array, "slots trees"]


def stumps(num_trees: int, num_slots: int) -> Forest:
    """Single leaves with value zero."""
    zeros = np.zeros((num_slots, num_trees), np.int32)
    no, root = zeros != 0, zeros + (np.arange(num_slots)[:, None] == 0)
    splits = Split(zeros, zeros, Rule(zeros, zeros, no), no, no)  # type: ignore[arg-type]
    return Forest(splits, root, zeros.astype(np.float32))  # type: ignore[arg-type]


def forests_in(state: Any) -> list[Forest]:
    """The forests anywhere in a pytree."""
    return list(filter(_is_forest, jax.tree.leaves(state, is_leaf=_is_forest)))


def with_more_slots(state: Any) -> Any:
    """The same state, with twice the room in each of its trees."""

    def widen(forest: Forest) -> Forest:
        return jax.tree.map(lambda field: np.concatenate([field, np.zeros_like(field)], -2), forest)

    return jax.tree.map(lambda x: widen(x) if _is_forest(x) else x, state, is_leaf=_is_forest)


def is_full(state: Any) -> Bool[Array, ""]:
    """Whether some tree of a state lacks the free slot that a proposal needs."""
    last_slots = [forest.leaf[..., -1, :].ravel() for forest in forests_in(state)]
    return jnp.any(jnp.concatenate(last_slots) > 0)


def _is_forest(part: Any) -> bool:
    return isinstance(part, Forest)


def slots(forest: Forest) -> Int32[Array, "slots 1"]:
    return jnp.arange(len(forest.leaf), dtype=jnp.int32)[:, None]


def pick(field: Array, slot: Array) -> Array:
    """Each tree's entry in its given slot, or slots."""
    chosen = jnp.take_along_axis(field, jnp.atleast_2d(slot), 0, mode="promise_in_bounds")
    return chosen.reshape(slot.shape)


def count(values: Array) -> ByTree:
    """Sum flags or whole numbers over slots."""
    return jnp.sum(values, axis=-2, dtype=jnp.int32)


def nth(flags: SlotFlags, n: ByTree) -> ByTree:
    """The slot of each tree's n-th flag, from 0. Unrolled, it is one pass over the trees."""
    seen = slot = jnp.zeros_like(n)
    for flag in flags:
        seen += flag
        slot += seen <= n
    return slot


def num_leaves(forest: Forest) -> ByTree:
    return count(forest.leaf > 0)


def sum_over_splits(forest: Forest, term: Callable[[Array], Array]) -> Array:
    """Add `term(slot)` for the slots that hold a split in any tree: few, however many are free."""
    shape = jax.eval_shape(term, jnp.int32(0))
    zeros, end = jnp.zeros(shape.shape, shape.dtype), num_leaves(forest).max()
    return lax.fori_loop(jnp.int32(1), end, lambda slot, total: total + term(slot), zeros)


def depth(node: Int32[Array, "*batch"]) -> Int32[Array, "*batch"]:
    return 31 - lax.clz(node)


def ancestors(forest: Forest, node: Array) -> tuple[SlotFlags, SlotFlags]:
    """The splits that each tree's `node` lies to the left of, and those it lies to the right of."""
    splits = forest.split.node
    steps_up = depth(node) - depth(splits) - 1
    child = jnp.where((splits > 0) & (steps_up >= 0), node >> steps_up, -1)
    return child == 2 * splits, child == 2 * splits + 1


def twigs(forest: Forest) -> SlotFlags:
    """The splits whose children are both leaves."""
    left = pick(forest.leaf, forest.split.source)
    return (forest.leaf == 2 * forest.split.node + 1) & (left == 2 * forest.split.node)


def put(forest: Forest, slot: ByTree, split: Split) -> Forest:
    """Write a split into a free slot of each tree, with the value of the leaf that it divides."""
    here = slots(forest) == slot
    new = Forest(split, 2 * split.node + 1, pick(forest.value, split.source))
    return jax.tree.map(lambda new, old: jnp.where(here, new, old), new, forest)


def close_gap(forest: Forest, slot: ByTree) -> Forest:
    """Drop a slot of each tree and move the later ones up. A slot past the end drops nothing."""
    later = slots(forest) >= slot
    source = forest.split.source - (forest.split.source > slot)
    forest = forest._replace(split=forest.split._replace(source=source))
    return jax.tree.map(
        lambda field: jnp.where(later, jnp.pad(field[1:], [(0, 1), (0, 0)]), field), forest
    )
