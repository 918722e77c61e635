"""Reading and writing one place of arrays inside a compiled loop."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

T = TypeVar("T")


def get_at(arrays: T, *index: Array | int) -> T:
    """`array[index]` for each array, without the arithmetic for negative indices."""

    def get(array: Array) -> Array:
        rest = array.shape[len(index) :]
        start = [jnp.int32(i) for i in index + (0,) * len(rest)]
        sizes = (1,) * len(index) + rest
        return lax.dynamic_slice(array, start, sizes, allow_negative_indices=False).reshape(rest)

    return jax.tree.map(get, arrays)


def set_at(arrays: T, values: T, *index: Array | int) -> T:
    """`array.at[index].set(value)` for each array, in place and with no scatter."""

    def put(array: Array, value: Array) -> Array:
        start = [jnp.int32(i) for i in index + (0,) * value.ndim]
        block = value.reshape((1,) * len(index) + value.shape)
        return lax.dynamic_update_slice(array, block, start, allow_negative_indices=False)

    return jax.tree.map(put, arrays, values)
