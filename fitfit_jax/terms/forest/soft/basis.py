"""Soft trees as the columns of a linear regression.

The leaves of a tree are independent normals, less their mean. So are the sums of Helmert's
contrasts with independent normal coefficients, and there is one contrast for each split.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32

from fitfit_jax.runtime.compilation import kernel_loop
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.soft.gates import Gate, Members, divide

_BAND = 8  # seats that stay in the nearest cache while the others pass by

Basis = Float[Array, "seats rows"]
BySlot = Float[Array, "slots trees"]


class Rivals(NamedTuple):
    """Each tree as it stands, on side 0, and as it is proposed, on side 1."""

    num_splits: Int32[Array, "2 trees"]
    source: Int32[Array, "2 slots trees"]
    gate: Gate


def helmert(num_slots: int) -> Float[np.ndarray, "leaves slots"]:
    """The contrast in slot s sets leaf s against all the leaves before it."""
    slot = np.arange(num_slots, dtype=np.float32)
    return ((slot[:, None] < slot) - np.diag(slot)) / np.sqrt(slot * (slot + 1)).clip(1)


def leaf_values(coefficients: BySlot) -> BySlot:
    return helmert(len(coefficients)) @ coefficients


def add_tree(
    rivals: Rivals,
    side: Array,
    tree: Array,
    columns: Float[Array, "variables rows"],
    first_seat: Array,
    buffers: tuple[Basis, Members],
) -> tuple[Basis, Members]:
    """Share the rows among the leaves, and write the contrasts from `first_seat` on."""
    basis, members = buffers

    def split(slot: Array, members: Members) -> Members:
        source, gate = get_at(rivals[1:], side, slot, tree)
        return divide(members, gate.right(columns), source, slot, slot == 1)[0]

    def contrast(slot: Array, carry: tuple) -> tuple:
        basis, before = carry
        before, count = before + get_at(members, slot - 1), slot.astype(jnp.float32)
        column = (before - count * get_at(members, slot)) * lax.rsqrt(count * (count + 1))
        return set_at(basis, lax.optimization_barrier(column), first_seat + slot - 1), before

    end = get_at(rivals.num_splits, side, tree) + 1
    members = kernel_loop(1, end, split, members)
    return kernel_loop(1, end, contrast, (basis, jnp.zeros_like(basis[0])))[0], members


def products(
    basis: Basis, precision: Float[Array, " rows"], num_seats: Array
) -> Float[Array, "seats seats"]:
    """The weighted sum over rows for each pair of the seats in use."""

    def add_band(band: Array, sums: Array) -> Array:
        first = band * _BAND
        weighted = lax.optimization_barrier(
            precision * lax.dynamic_slice_in_dim(basis, first, _BAND)
        )

        def add_seat(seat: Array, sums: Array) -> Array:
            found = weighted @ get_at(basis, seat)
            sums = lax.dynamic_update_slice(sums, found[None], (seat, first))
            return lax.dynamic_update_slice(sums, found[:, None], (first, seat))

        return kernel_loop(0, jnp.minimum(first + _BAND, num_seats), add_seat, sums)

    zeros = jnp.zeros((len(basis), len(basis)), jnp.float32)
    return kernel_loop(0, -(-num_seats // _BAND), add_band, zeros)
