"""Evaluate stored forests at new points, a tile of points and a block of draws at a time.

Every call of the kernel has the same shape, so it compiles once and a point's value does not
depend on the points beside it.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int32

from fitfit_jax.data.design import Design
from fitfit_jax.data.limits import check_draws_size
from fitfit_jax.runtime.batching import spread
from fitfit_jax.runtime.bitsets import WORD, from_row_values, keep
from fitfit_jax.runtime.compilation import compiled, padded_size
from fitfit_jax.runtime.devices import placed
from fitfit_jax.terms.forest.binning import bin_predictors
from fitfit_jax.terms.forest.boxes import BoxSums
from fitfit_jax.terms.forest.rules import Rule, rows_going_right

TILE_WORDS = 32
TILE = WORD * TILE_WORDS
BLOCK = 128
_TERMS_AT_ONCE = 16

Link = Callable[[Array], Array]
Consumer = Callable[[slice, slice, np.ndarray], None]


def draws_at(
    sums: BoxSums, design: Design, link: Link | None = None, shift: float = 0, scale: float = 1
) -> np.ndarray:
    """Draws x points of `shift + scale * link(sums)`, in float64."""
    check_draws_size(len(sums.constant), design.num_rows)
    if not sums.box.size and link is None:
        return np.repeat(shift + scale * sums.constant[:, None], design.num_rows, axis=1)
    draws = np.empty((len(sums.constant), design.num_rows))

    def store(rows: slice, columns: slice, values: np.ndarray) -> None:
        values = values[:, : columns.stop - columns.start]
        np.add(np.multiply(values, scale, dtype=float), shift, out=draws[rows, columns])

    evaluate(sums, design, store, link)
    return draws


def mean_at(sums: BoxSums, design: Design, link: Link | None = None) -> np.ndarray:
    """The mean of `link(sums)`. That needs every draw, but with no link it is one merged forest."""
    total = np.zeros(design.num_rows)

    def add(_: slice, columns: slice, values: np.ndarray) -> None:
        total[columns] += values.sum(axis=0, dtype=float)[: columns.stop - columns.start]

    evaluate(sums if link else sums.merged(BLOCK), design, add, link)
    return total / len(sums.constant) if link else total


def evaluate(sums: BoxSums, design: Design, consume: Consumer, link: Link | None) -> None:
    """Call `consume(draws, points, values)` on each block, in the order of the draws.

    `values` is a whole tile wide. Tiles may come from different threads.
    """
    num_points = design.num_rows
    points = bin_predictors(design, -(-num_points // TILE) * TILE_WORDS, len(design.names))
    num_draws, num_terms = sums.box.shape
    padding = [(0, -num_draws % BLOCK), (0, padded_size(num_terms, least=512) - num_terms)]
    box, step = np.pad(sums.box, padding), np.pad(sums.step, padding)
    constant = np.pad(sums.constant, padding[0]).astype(np.float32)
    codes, rule_of_split = np.unique(sums.rule, return_inverse=True)

    def evaluate_tile(start: int) -> None:
        words = slice(start // WORD, start // WORD + TILE_WORDS)
        tile = points._replace(planes=points.planes[..., words])
        going_right = np.asarray(rows_going_right(tile, Rule.from_code(codes)))
        members = placed(_box_members(sums, going_right, rule_of_split))
        columns = slice(start, min(start + TILE, num_points))
        for first in range(0, num_draws, BLOCK):
            block = slice(first, first + BLOCK)
            terms: Any = box[block], step[block], constant[block], num_terms
            values = np.asarray(_add_boxes(link, members, *terms))[: num_draws - first]
            consume(slice(first, first + len(values)), columns, values)

    spread(evaluate_tile, range(0, num_points, TILE))


def _box_members(sums: BoxSums, going_right: np.ndarray, rule_of_split: np.ndarray) -> np.ndarray:
    """The points in each box, as bits."""
    regions = np.empty((2 * len(sums.rule) + 1, TILE_WORDS), np.int32)
    members = np.zeros((padded_size(len(sums.rule) + 1, least=1 << 15), TILE_WORDS), np.int32)
    regions[0], start = -1, 0
    for end in sums.generations:
        divided = regions.take(sums.parent[start:end], axis=0)
        right = going_right.take(
            rule_of_split[start:end], axis=0, out=members[start:end], mode="clip"
        )
        right &= divided
        regions[2 * start + 1 : 2 * end + 1 : 2] = divided ^ right
        regions[2 * start + 2 : 2 * end + 2 : 2] = right
        start = end
    return members


@functools.partial(compiled, num_static=1)
def _add_boxes(
    link: Link | None,
    members: Int32[Array, "boxes words"],
    box: Int32[Array, "draws terms"],
    step: Float[Array, "draws terms"],
    constant: Float[Array, " draws"],
    num_terms: int,
) -> Float[Array, "draws points"]:
    def add_terms(group: Array, total: Array) -> Array:
        boxes, steps = (
            lax.dynamic_slice_in_dim(terms, group * _TERMS_AT_ONCE, _TERMS_AT_ONCE, axis=1)
            for terms in (box, step)
        )
        # The barrier keeps the gather out of the sum, which then stays in vector registers.
        inside, steps = lax.optimization_barrier((members.at[boxes].get(mode="clip"), steps))
        for term in range(_TERMS_AT_ONCE):
            total += keep(inside[:, term], steps[:, term, None, None])
        return total

    start = jnp.broadcast_to(constant[:, None, None], (len(box), WORD, TILE_WORDS))
    total = lax.fori_loop(0, -(-num_terms // _TERMS_AT_ONCE), add_terms, start)
    total = jax.vmap(from_row_values)(total)
    return link(total) if link else total
