"""Exact CART on squared error (Breiman, Friedman, Olshen and Stone, 1984).

Each column is sorted once. A node is then the same span of every sorted column, so splitting it
costs one scan and one stable partition of each. The loops are scalar on purpose: as a single
kernel they touch only the rows of nodes that can still split, which whole-array steps cannot do.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from fitfit_jax.runtime.compilation import single_kernel
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.surrogates.cart.radix_sort import argsort, sort_keys

Order = Int[Array, "width rows"]


class Tree(NamedTuple):
    """Nodes in breadth-first order. Those past the last have no rows."""

    column: Int[Array, " nodes"]
    threshold: Float[Array, " nodes"]  # larger values go right
    left: Int[Array, " nodes"]  # the right child follows the left; 0 marks a leaf
    value: Float[Array, " nodes"]
    num_rows: Int[Array, " nodes"]


class Task(NamedTuple):
    """What to grow a tree on: the first `num_columns` columns, and the rows of positive weight."""

    columns: Float[Array, "width rows"]
    num_columns: Int[Array, ""]
    target: Float[Array, " rows"]
    weights: Float[Array, " rows"]
    min_leaf_size: Int[Array, ""]
    max_depth: Int[Array, ""]


class _Span(NamedTuple):
    """Where a node's rows are in the order, and how deep it is."""

    start: Array
    stop: Array
    depth: Array


class _Split(NamedTuple):
    gain: Array
    column: Array
    position: Array  # of the first row on the right


def grow(task: Task) -> Tree:
    """Split every node that can be split."""
    live = task.weights > 0
    return _grow(task, sort_keys(task.columns, live), live.sum(dtype=jnp.int32))


@single_kernel
def _grow(task: Task, keys: Array, num_live: Array) -> Tree:
    def grow_node(state: tuple) -> tuple:
        node, num_nodes, tree, spans, span, buffers = state
        order, _ = buffers
        start, stop, depth = span
        weight, mean, varies = _summarise(task, order, span)
        may_split = varies & (depth < task.max_depth) & (stop - start >= 2 * task.min_leaf_size)
        gain, column, cut = _best_split(
            task, order, span, weight, mean, may_split * task.num_columns
        )
        splits = gain >= 0
        below = get_at(task.columns, column, get_at(order, column, cut - 1))
        above = get_at(task.columns, column, get_at(order, column, cut))
        middle = below / 2 + above / 2
        threshold = jnp.where(middle < above, middle, below)

        def partition(other: Array, buffers: tuple[Order, Array]) -> tuple[Order, Array]:
            order, spare = buffers

            def move(position: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
                spare, left, right = state
                row = get_at(order, other, position)
                goes_right = get_at(task.columns, column, row) > threshold
                spare = set_at(spare, row, jnp.where(goes_right, right, left))
                return spare, left + ~goes_right, right + goes_right

            def move_back(position: Array, order: Order) -> Order:
                return set_at(order, get_at(spare, position), other, position)

            # The first column lists each node's rows. Another is done with once it is constant.
            is_needed = (other != column) & ((other == 0) | _varies(task, order, span, other))
            end = jnp.where(is_needed, stop, start)
            spare, *_ = lax.fori_loop(start, end, move, (spare, start, cut))
            return lax.fori_loop(start, end, move_back, order), spare

        has_branch = jnp.maximum(cut - start, stop - cut) >= 2 * task.min_leaf_size
        num_columns = splits * jnp.where(has_branch, task.num_columns, 1)
        buffers = lax.fori_loop(jnp.int32(0), num_columns, partition, buffers)
        tree = set_at(tree, Tree(column, threshold, splits * num_nodes, mean, stop - start), node)
        spans = set_at(spans, jnp.stack([start, cut, depth + 1]), num_nodes)
        spans = set_at(spans, jnp.stack([cut, stop, depth + 1]), num_nodes + 1)
        # The next span is read after the writes, or XLA may copy `spans` at each node.
        span = _Span(*(get_at(spans, node + 1, field) for field in range(3)))
        return node + 1, num_nodes + splits * jnp.int32(2), tree, spans, span, buffers

    zero, integers = jnp.int32(0), jnp.zeros(2 * len(task.target) + 1, jnp.int32)
    floats = integers.astype(jnp.float32)
    tree = Tree(integers, floats, integers, floats, integers)
    spans = jnp.zeros((len(integers), 3), jnp.int32)
    buffers = argsort(keys, task.num_columns), integers
    state = zero, zero + 1, tree, spans, _Span(zero, num_live, zero), buffers
    return lax.while_loop(lambda state: state[0] < state[1], grow_node, state)[2]


def _summarise(task: Task, order: Order, span: _Span) -> tuple[Array, Array, Array]:
    """A node's weight, its mean, and whether its target varies."""
    first = get_at(task.target, get_at(order, 0, span.start))

    def add(position: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
        row = get_at(order, 0, position)
        weight, difference = get_at(task.weights, row), get_at(task.target, row) - first
        return sums[0] + weight, sums[1] + weight * difference, sums[2] + abs(difference)

    weight, total, variation = lax.fori_loop(span.start, span.stop, add, (jnp.float32(0),) * 3)
    return weight, first + total / weight, variation > 0


def _varies(task: Task, order: Order, span: _Span, column: Array) -> Array:
    first, last = (get_at(order, column, position) for position in (span.start, span.stop - 1))
    return get_at(task.columns, column, first) < get_at(task.columns, column, last)


def _best_split(
    task: Task, order: Order, span: _Span, weight: Array, mean: Array, num_columns: Array
) -> _Split:
    """The split of most gain. Its gain is negative if there is none."""
    first_cut, last_cut = span.start + task.min_leaf_size, span.stop - task.min_leaf_size

    def scan_column(column: Array, best: _Split) -> _Split:
        def step(position: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            left_weight, left_sum, previous, best_gain, best_position = state
            row = get_at(order, column, position)
            value, row_weight = get_at(task.columns, column, row), get_at(task.weights, row)
            gain = left_sum**2 / (left_weight * jnp.maximum(weight - left_weight, row_weight))
            better = (gain > best_gain) & (value > previous) & (position >= first_cut)
            return (
                left_weight + row_weight,
                left_sum + row_weight * (get_at(task.target, row) - mean),
                value,
                jnp.where(better, gain, best_gain),
                jnp.where(better, position, best_position),
            )

        state = (jnp.float32(0),) * 3 + (best.gain, best.position)
        end = jnp.where(_varies(task, order, span, column), last_cut + 1, span.start)
        *_, gain, position = lax.fori_loop(span.start, end, step, state)
        return _Split(gain, jnp.where(gain > best.gain, column, best.column), position)

    no_split = _Split(jnp.float32(-1), jnp.int32(0), span.start)
    return lax.fori_loop(jnp.int32(0), num_columns, scan_column, no_split)


def evaluate(tree: Tree, columns: Float[Array, "rows width"]) -> Float[Array, " rows"]:
    """The value of the leaf that each row falls in."""

    def descend(nodes: Array) -> Array:
        values = jnp.take_along_axis(columns, tree.column[nodes, None], axis=1, mode="clip")[:, 0]
        left = tree.left[nodes]
        return jnp.where(left > 0, left + (values > tree.threshold[nodes]), nodes)

    roots = jnp.zeros(len(columns), jnp.int32)
    return tree.value[lax.while_loop(lambda nodes: tree.left[nodes].any(), descend, roots)]
