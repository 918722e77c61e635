"""Sets of rows as bits, 32 to a word.

Row `i` is bit `i % 32` of word `i // 32`. A value for each row is kept as a 32 x words array, so
that one shift of a run of words masks a run of values: vector code with no gather or scatter.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32, Num

from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.runtime.devices import on_cpu

WORD = 32
_TILE_WORDS = 64
_TILED_FROM = 4096  # words: half a megabyte of values

Rows = Int32[Array, " words"]
RowValues = Float[Array, "*tiles 32 words"]


def padded_words(num_rows: int) -> int:
    """One of a few lengths, so that similar tables share compiled code.

    Under 32 words, LLVM vectorises across bits instead, which is slower. A long, round length
    would have the 32 runs of values evict each other from the cache, unless they are tiled.
    """
    words = max(32, padded_size(num_rows, least=16 * WORD, steps_per_doubling=4) // WORD)
    return words + 16 if 512 <= words < _TILED_FROM else words


def in_tiles(rows: Int32[Array, "*batch words"]) -> Array:
    """Cut up long runs, so that values that outgrow a core's cache are read in memory order."""
    *batch, num_words = rows.shape
    return rows.reshape(*batch, -1, _TILE_WORDS) if num_words >= _TILED_FROM else rows


def pack(flags: np.ndarray, num_words: int) -> np.ndarray:
    """Turn the last axis of an array of flags into `num_words` words."""
    packed = np.zeros((*flags.shape[:-1], 4 * num_words), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view("<i4")


def to_row_values(values: Any, num_words: int, dtype: Any = np.float32) -> Any:
    """Lay out one number for each row, padded with zeros, in NumPy or in JAX as it came."""
    xp = values.__array_namespace__()
    padded = xp.pad(values.astype(dtype), (0, WORD * num_words - len(values)))
    return xp.moveaxis(in_tiles(padded.reshape(num_words, WORD).T), 0, -2).copy()


def from_row_values(values: RowValues) -> Float[Array, " rows"]:
    """Put the values back in row order, padding included."""
    return values.swapaxes(-1, -2).ravel()


def keep(rows: Int32[Array, "*batch words"], values: Array | float) -> Array:
    """`values` on the given rows and zero on the others, laid out as `RowValues`."""
    bits = jnp.arange(WORD, dtype=jnp.int32)[:, None]
    # A product, because LLVM turns a select in a short loop into branches.
    return (in_tiles(rows)[..., None, :] >> bits & 1).astype(jnp.float32) * values


def rows_where(flags: Array) -> Rows:
    """The set of the rows whose flags, laid out as `RowValues`, are true."""
    bits = jnp.arange(WORD, dtype=jnp.int32)[:, None]
    return (flags.astype(jnp.int32) << bits).sum(axis=-2, dtype=jnp.int32).ravel()


def masked_sum(values: RowValues, rows: Rows) -> Float[Array, ""]:
    """The sum of `values` over the given rows; unrolled, so that it stays in registers."""
    rows = in_tiles(rows)
    total = jnp.zeros(rows.shape, jnp.float32)
    for bit in range(WORD):
        term = lax.index_in_dim(values, bit, values.ndim - 2, keepdims=False)
        total = lax.add(total, lax.select(rows << (WORD - 1 - bit) < 0, term, jnp.zeros_like(term)))
    return add_up(total)


def size(rows: Rows) -> Float[Array, ""]:
    counts = lax.population_count(rows)
    # LLVM may reorder a sum of whole numbers, so a short one is vector code as it stands.
    total = counts.sum(dtype=jnp.int32) if len(rows) <= WORD else add_up(counts)
    return total.astype(jnp.float32)


def add_up(values: Num[Array, "..."]) -> Num[Array, ""]:
    """A sum by folding. On the CPU, XLA's own is serial, or a call that breaks up a single kernel.

    Sixteen parts are too many to be fused with the work before, which so stays vector code.
    """
    if not on_cpu():
        return values.sum(dtype=values.dtype)
    while values.size > 1:
        parts = min(len(values), 16)
        values = jnp.pad(values, [(0, -len(values) % parts)] + [(0, 0)] * (values.ndim - 1))
        values = functools.reduce(lax.add, jnp.split(values, parts)).ravel()
    return values[0]
