"""Each soft tree in turn decides its move, with the leaves of all the trees integrated out.

Soft trees overlap so much that, with the others' leaves held, one could hardly move at all.
Trees go in blocks of as many as have seats: on a table of ordinary size, all of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from fitfit_jax.runtime.bitsets import add_up
from fitfit_jax.runtime.compilation import kernel_loop, single_kernel
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.soft.basis import Basis, BySlot, Rivals, add_tree, products
from fitfit_jax.terms.forest.soft.moves import Moves
from fitfit_jax.terms.forest.soft.regression import CONSTANT, FIRST_FREE, TARGET, Regression
from fitfit_jax.terms.forest.soft.urn import Urn

_LEAST_SEATS = 128

T = TypeVar("T")
ByRow = Float[Array, " rows"]
Visit = Callable[[Array, Array, Array, T], T]  # of a split's tree, slot and seat


class Given(NamedTuple):
    columns: Float[Array, "variables rows"]
    precision: ByRow
    leaf_precision: Float[Array, ""]
    level_precision: Float[Array, ""]
    split_weights: Float[Array, " variables"]


class Fit(NamedTuple):
    """What a pass changes."""

    accepted: Bool[Array, " trees"]
    coefficients: BySlot
    level: Float[Array, ""]
    residual: ByRow
    urn: Urn


def backfit(
    rivals: Rivals, moves: Moves, noise: BySlot, fit: Fit, given: Given, block_type: type["Block"]
) -> Fit:
    """Blocks depend on both sides alike, so a move and its reverse meet the same one."""
    num_slots, num_trees = noise.shape
    num_seats, sizes = max(_LEAST_SEATS, 4 * num_slots), rivals.num_splits.sum(0, jnp.int32)
    before = jnp.pad(sizes.cumsum(dtype=jnp.int32), (1, 0))
    block = before[:-1] // (num_seats - FIRST_FREE - sizes.max())
    starts = jnp.searchsorted(block, jnp.arange(num_trees + 1), method="compare_all")

    @single_kernel
    def update_blocks(count: Array, starts: Array, fit: Fit, *shared: Any) -> Fit:
        def update(index: Array, carry: tuple) -> tuple:
            return block_type(get_at(starts, index), get_at(starts, index + 1), *shared).update(
                *carry
            )

        basis, members = (
            jnp.zeros((size, len(fit.residual)), jnp.float32) for size in (num_seats, num_slots)
        )
        return kernel_loop(0, count, update, (fit, basis, members))[0]

    new = update_blocks(block[-1] + 1, starts, fit, before, rivals, moves, noise, given)
    # With many identical columns and next to no noise, rounding can break the factor. A sound pass
    # adds about one to the misfit for each split, so one that adds far more is undone.
    misfit, old_misfit = (add_up(given.precision * each.residual**2) for each in (new, fit))
    is_sound = misfit < 2 * old_misfit + 10 * (before[-1] + num_seats)
    return jax.tree.map(lambda *sides: jnp.where(is_sound, *sides), new, fit)


class Block(NamedTuple):
    """The trees from `start` until `end`. Each has seats for its old splits, and then its new."""

    start: Array
    end: Array
    seats_before: Int32[Array, " trees+1"]
    rivals: Rivals
    moves: Moves
    noise: BySlot
    given: Given

    def update(self, fit: Fit, basis: Basis, members: Array) -> tuple[Fit, Basis, Array]:
        def add_side(index: Array, buffers: tuple) -> tuple:
            side, tree = index & 1, index >> 1
            seat = self.first_seat(side, tree)
            return add_tree(self.rivals, side, tree, self.given.columns, seat, buffers)

        basis, members = kernel_loop(2 * self.start, 2 * self.end, add_side, (basis, members))
        basis = set_at(basis, self.target(fit, basis), TARGET)
        basis = set_at(basis, jnp.ones_like(fit.residual), CONSTANT)
        sums = products(basis, self.given.precision, self.first_seat(0, self.end))
        regression, fit = self.decide(sums, fit)
        return self.redraw(regression, basis, fit), basis, members

    def target(self, fit: Fit, basis: Basis) -> ByRow:
        """The residual, with the level and these trees added back."""

        def add(tree: Array, slot: Array, seat: Array, total: ByRow) -> ByRow:
            return total + get_at(fit.coefficients, slot, tree) * get_at(basis, seat)

        return self.over_splits(fit, add, fit.residual + fit.level)

    def decide(self, sums: Array, fit: Fit) -> tuple[Regression, Fit]:
        """Queue the old trees. Each then leaves, and it or its rival joins the back."""

        def join(_: Array, __: Array, seat: Array, carry: tuple) -> tuple:
            regression, gain = carry[0].joined(seat, get_at(sums, seat), self.given.leaf_precision)
            return regression, carry[1] + gain

        def take_turn(tree: Array, carry: tuple) -> tuple:
            regression, accepted, urn = carry
            count, move = get_at(self.rivals.num_splits, 0, tree), get_at(self.moves, tree)
            regression = kernel_loop(0, count, lambda _, left: left.without_front(), regression)
            needed, size = move.threshold - urn.log_ratio(move, weights), regression.size

            def try_side(step: Array, carry: tuple) -> tuple:
                """The new side, the old one, and the new one again if it has won."""
                regression, lead = carry
                side, is_over = 1 - (step & 1), (step == 2) & ~(lead > needed)
                regression = regression._replace(size=jnp.where(is_over, regression.size, size))
                regression, gain = self.over_side(side, tree, join, (regression, zero), is_over)
                return regression, lead + jnp.where(step < 2, (2 * side - 1) * gain, 0)

            regression, lead = kernel_loop(0, 3, try_side, (regression, zero))
            accepts = lead > needed
            return regression, set_at(accepted, accepts, tree), urn.after(move, accepts)

        zero, weights = jnp.float32(0), self.given.split_weights
        regression, _ = Regression.empty(len(sums)).joined(
            jnp.int32(CONSTANT), sums[CONSTANT], self.given.level_precision
        )
        regression, _ = self.over_splits(fit, join, (regression, zero))
        regression, accepted, urn = kernel_loop(
            self.start, self.end, take_turn, (regression, fit.accepted, fit.urn)
        )
        return regression, fit._replace(accepted=accepted, urn=urn)

    def redraw(self, regression: Regression, basis: Basis, fit: Fit) -> Fit:
        def seat_noise(tree: Array, slot: Array, seat: Array, noise: Array) -> Array:
            return set_at(noise, get_at(self.noise, slot, tree), seat)

        def take_off(tree: Array, slot: Array, seat: Array, carry: tuple) -> tuple:
            value = get_at(drawn, seat)
            return set_at(carry[0], value, slot, tree), carry[1] - value * get_at(basis, seat)

        # No split has slot 0, so its noise is free for the level.
        spare = jnp.full(len(basis), get_at(self.noise, 0, self.start))
        drawn = regression.draw(self.over_splits(fit, seat_noise, spare))
        start = fit.coefficients, basis[TARGET] - drawn[CONSTANT]
        coefficients, residual = self.over_splits(fit, take_off, start)
        return fit._replace(coefficients=coefficients, level=drawn[CONSTANT], residual=residual)

    def over_splits(self, fit: Fit, body: Visit[T], carry: T) -> T:
        """Visit those of each tree as it stands."""

        def visit(tree: Array, carry: T) -> T:
            return self.over_side(get_at(fit.accepted, tree).astype(jnp.int32), tree, body, carry)

        return kernel_loop(self.start, self.end, visit, carry)

    def over_side(
        self, side: Array, tree: Array, body: Visit[T], carry: T, skips: Array | bool = False
    ) -> T:
        first, count = self.first_seat(side, tree), get_at(self.rivals.num_splits, side, tree)
        end = jnp.where(skips, 0, count)
        return kernel_loop(0, end, lambda i, carry: body(tree, i + 1, first + i, carry), carry)

    def first_seat(self, side: Array | int, tree: Array) -> Array:
        before = get_at(self.seats_before, tree) - get_at(self.seats_before, self.start)
        return FIRST_FREE + before + side * get_at(self.rivals.num_splits, 0, tree)
