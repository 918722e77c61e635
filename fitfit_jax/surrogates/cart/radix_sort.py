"""Sorting columns in scalar loops, which `single_kernel` turns into native code."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt

from fitfit_jax.runtime.indexing import get_at, set_at


def sort_keys(
    columns: Float[Array, "width rows"], live: Bool[Array, " rows"]
) -> UInt[Array, "width rows"]:
    """Whole numbers in the order of the float32 values, and largest where a row is not live."""
    bits = lax.bitcast_convert_type(columns, jnp.uint32)
    keys = jnp.where(bits >> 31 > 0, ~bits, bits | jnp.uint32(1 << 31))
    return jnp.where(live, keys, ~jnp.uint32(0))


def argsort(keys: UInt[Array, "width rows"], num_columns: Array) -> Int[Array, "width rows"]:
    """The rows of the first columns in ascending order.

    A radix sort, a byte at a time: XLA's own sort would take longer than growing a tree.
    """
    num_rows = jnp.int32(keys.shape[1])

    def sort_column(column: Array, order: Array) -> Array:
        def sort_by_byte(byte: Array, rows: Array) -> Array:
            def digit(row: Array) -> Array:
                shifted = get_at(keys, column, row) >> 8 * byte.astype(jnp.uint32)
                return (shifted & 255).astype(jnp.int32)

            def count(row: Array, counts: Array) -> Array:
                return set_at(counts, get_at(counts, digit(row)) + 1, digit(row))

            def place(position: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
                # The next place is read after the write, or XLA may copy `places` at each step.
                placed, places, place = state
                row = get_at(rows, position)
                places = set_at(places, place + 1, digit(row))
                return (
                    set_at(placed, row, place),
                    places,
                    get_at(places, digit(get_at(rows, position + 1))),
                )

            counts = lax.fori_loop(jnp.int32(0), num_rows, count, jnp.zeros(256, jnp.int32))
            _, places = lax.scan(lambda total, count: (total + count, total), jnp.int32(0), counts)
            state = rows, places, get_at(places, digit(get_at(rows, 0)))
            return lax.fori_loop(jnp.int32(0), num_rows, place, state)[0]

        rows = lax.fori_loop(0, 4, sort_by_byte, jnp.arange(keys.shape[1], dtype=jnp.int32))
        return set_at(order, rows, column)

    return lax.fori_loop(jnp.int32(0), num_columns, sort_column, jnp.zeros(keys.shape, jnp.int32))
