"""A ridge regression whose columns join at the back of a queue, and leave from its front.

Every candidate column has a seat. The target has seat 0, and is never in the queue. The constant
has seat 1, and never leaves it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int32

from fitfit_jax.runtime.bitsets import add_up
from fitfit_jax.runtime.compilation import kernel_loop
from fitfit_jax.runtime.indexing import get_at, set_at

TARGET, CONSTANT, FIRST_FREE = 0, 1, 2
_ROUNDING = 2e-6  # of a column's sum of squares: a smaller pivot would magnify errors

BySeat = Float[Array, " seats"]


class Regression(NamedTuple):
    """The Cholesky factor of the queue's precision, carried on through the seats outside it."""

    root: Float[Array, "places seats"]
    seat: Int32[Array, " places"]
    size: Int32[Array, ""]

    @classmethod
    def empty(cls, num_seats: int) -> "Regression":
        root = jnp.zeros((num_seats, num_seats), jnp.float32)
        return cls(root, jnp.zeros(num_seats, jnp.int32), jnp.int32(0))

    def joined(self, seat: Array, products: BySeat, ridge: Array) -> tuple["Regression", Array]:
        """With one more column, and the log evidence that it adds."""

        def sweep_out(place: Array, row: BySeat) -> BySeat:
            return row - get_at(self.root, place, seat) * get_at(self.root, place)

        row = kernel_loop(0, self.size, sweep_out, products)
        square = jnp.maximum(get_at(row, seat), _ROUNDING * get_at(products, seat)) + ridge
        row = jnp.where(jnp.arange(len(row)) == seat, square, row) * lax.rsqrt(square)
        row = lax.optimization_barrier(row)
        longer = Regression(*set_at(self[:2], (row, seat), self.size), self.size + 1)
        return longer, (row[TARGET] ** 2 - jnp.log(square / ridge)) / 2

    def without_front(self) -> "Regression":
        """Rotations (Givens's) hand its part in the other columns down the queue."""

        def move_up(place: Array, carry: tuple) -> tuple:
            queue, leaving, (row, seat) = carry
            a, b = get_at((row, leaving), seat)
            scale = lax.rsqrt(a * a + b * b)
            row, leaving = lax.optimization_barrier(
                ((a * row + b * leaving) * scale, (a * leaving - b * row) * scale)
            )
            # Read before this write, the next row would cost a copy of them all on JAX 0.10.
            queue = set_at(queue, (row, seat), place)
            return queue, leaving, get_at(queue, place + 2)

        start = self[:2], self.root[1], get_at(self[:2], 2)
        queue, *_ = kernel_loop(1, self.size - 1, move_up, start)
        return Regression(*queue, self.size - 1)

    def draw(self, noise: BySeat) -> BySeat:
        """Coefficients from their posterior, given standard normals. Zero outside the queue."""

        def draw_one(done: Array, drawn: BySeat) -> BySeat:
            row, seat = get_at(self[:2], self.size - 1 - done)
            value = (row[TARGET] + get_at(noise, seat) - add_up(row * drawn)) / get_at(row, seat)
            return set_at(drawn, value, seat)

        return kernel_loop(0, self.size, draw_one, jnp.zeros_like(noise))
