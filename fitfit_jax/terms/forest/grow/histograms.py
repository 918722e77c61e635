"""Sums over a node's rows for every bin of a few variables: nearly all of the work of growing."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex64, Int32, UInt

from fitfit_jax.runtime.bitsets import WORD, Rows, RowValues, from_row_values
from fitfit_jax.runtime.compilation import single_kernel
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.data import Data
from fitfit_jax.terms.forest.rules import Predictors
from fitfit_jax.terms.forest.sums import Sums

_VARIABLES_AT_ONCE = 16

Bins = UInt[Array, "variables rows"]
# A complex number is a pair of sums that share one look-up.
Pairs = Complex64[Array, " rows"]
PairSums = Complex64[Array, "variables bins"]


def num_bins(predictors: Predictors) -> int:
    """How many bins a histogram has. The last holds the missing values."""
    return 1 << predictors.planes.shape[1] - 1


def unpack_bins(predictors: Predictors) -> np.ndarray:
    """The bin of each variable at each row, from its bits."""
    planes = np.asarray(predictors.planes).view(np.uint8)
    dtype = np.min_scalar_type(num_bins(predictors) - 1)
    bins = np.zeros((len(planes), 8 * planes.shape[-1]), dtype)
    for variable in np.flatnonzero(np.asarray(predictors.num_cuts)):
        for bit, plane in enumerate(planes[variable, :-1]):
            bins[variable] |= np.unpackbits(plane, bitorder="little").astype(dtype) << bit
    return bins


def as_pairs(partial: RowValues, data: Data) -> Pairs:
    """Each row's weighted residual, and its weight."""
    weights = jnp.ones_like(partial) if data.weights is None else data.weights
    return lax.complex(from_row_values(partial * weights), from_row_values(weights))


def histogram(bins: Bins, pairs: Pairs, among: Rows, data: Data) -> Sums:
    """The sums, as variables x bins, over the training rows in a set."""
    add_up = single_kernel(_add_row_by_row) if on_cpu() else _add_by_scatter
    zeros = jnp.zeros((len(bins), num_bins(data.predictors)), jnp.complex64)
    sums = sizes = add_up(zeros, bins, pairs, among & data.rows)
    if data.weights is not None:
        sizes = add_up(zeros, bins, jnp.full_like(pairs, 1j), among & data.rows)
    return Sums(sums.real, sums.imag, sizes.imag)


def _add_by_scatter(sums: PairSums, bins: Bins, pairs: Pairs, rows: Rows) -> PairSums:
    inside = (rows[:, None] >> jnp.arange(WORD, dtype=jnp.int32) & 1).ravel()
    return sums.at[jnp.arange(len(bins))[:, None], bins].add(pairs * inside)


def _add_row_by_row(sums: PairSums, bins: Bins, pairs: Pairs, rows: Rows) -> PairSums:
    """Visits only the rows in the set, and overlaps the look-ups of several variables."""
    num_listed, listed = _list_rows(rows)
    num_groups = -(-len(bins) // _VARIABLES_AT_ONCE)
    width = -(-len(bins) // num_groups)

    def add_group(group: Array, sums: PairSums) -> PairSums:
        def add_row(position: Array, part: PairSums) -> PairSums:
            row = get_at(listed, position)
            for offset in range(width):
                place = offset, get_at(bins, first + offset, row)
                part = set_at(part, get_at(part, *place) + get_at(pairs, row), *place)
            return part

        first = jnp.minimum(group * width, len(bins) - width)
        part = lax.fori_loop(jnp.int32(0), num_listed, add_row, jnp.zeros_like(sums[:width]))
        return lax.dynamic_update_slice_in_dim(sums, part, first, 0)

    return lax.fori_loop(jnp.int32(0), jnp.int32(num_groups), add_group, sums)


def _list_rows(rows: Rows) -> tuple[Int32[Array, ""], Int32[Array, " rows"]]:
    """How many rows a set has, and a list that starts with them."""

    def list_word(word: Array, found: tuple) -> tuple:
        def list_lowest(state: tuple) -> tuple:
            bits, count, listed = state
            lowest = bits & -bits
            row = WORD * word + WORD - 1 - lax.clz(lowest)
            return bits ^ lowest, count + 1, set_at(listed, row, count)

        start = (get_at(rows, word), *found)
        return lax.while_loop(lambda state: state[0] != 0, list_lowest, start)[1:]

    nothing = (jnp.int32(0), jnp.zeros(WORD * len(rows), jnp.int32))
    return lax.fori_loop(jnp.int32(0), jnp.int32(len(rows)), list_word, nothing)
