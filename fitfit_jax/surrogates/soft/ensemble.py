"""What an ensemble of soft trees is, and its value at some points."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

Inputs = Float[Array, "width+1 rows"]  # the last is all ones; the CPU vectorises along the rows


class Gates(NamedTuple):
    """Smooth versions of the rule `lower < direction . x < upper`.

    Each gate ends an oblivious tree, whose other gates are the few before it. The tree's
    coefficients are for that gate's product with each subset of the others. Products, unlike
    leaves, keep main effects apart from interactions, so training can leave the latter at zero.
    """

    direction: Float[Array, "*gates width"]
    edges: Float[Array, "*gates 2"]
    log_sharpness: Float[Array, "*gates 1"]
    mean: Float[Array, "*gates 1"]  # taken off, so that the products are nearly uncorrelated
    coefficients: Float[Array, "*gates products"]

    def packed(self) -> Float[Array, "*gates fields"]:
        """The fields side by side, as a loop compiles a kernel for each array that it updates."""
        return jnp.concatenate(self, axis=-1, dtype=jnp.float32)


class Ensemble(NamedTuple):
    """A linear term plus trees. A gate that is all zeros adds nothing."""

    packed_gates: Float[Array, "gates fields"]
    linear: Float[Array, " width+1"]

    @classmethod
    def empty(cls, num_trees: int, depth: int, width: int) -> "Ensemble":
        fields = width + 4 + 2 ** (depth - 1)
        return cls(jnp.zeros((num_trees, fields), jnp.float32), jnp.zeros(width + 1, jnp.float32))

    @property
    def gates(self) -> Gates:
        ends = len(self.linear) - 1 + np.array([0, 2, 3, 4])
        return Gates(*jnp.split(self.packed_gates, ends, axis=1))

    def plus(self, other: "Ensemble") -> "Ensemble":
        return Ensemble(self.packed_gates + other.packed_gates, self.linear + other.linear)

    def __call__(self, inputs: Inputs) -> Float[Array, " rows"]:
        gates = self.gates
        num_gates, num_products = gates.coefficients.shape
        directions = jnp.broadcast_to(gates.direction, (2, *gates.direction.shape))
        planes = jnp.concatenate([directions, -gates.edges.T[..., None]], axis=-1)
        past_lower, past_upper = _product(planes * jnp.exp(gates.log_sharpness), inputs)
        values = soft_interval(past_lower, past_upper) - gates.mean
        # A gather and its gradient run twice as fast as a shift and its gradient.
        earlier = [
            values.at[np.roll(np.arange(num_gates), lag)].get(mode="promise_in_bounds")
            for lag in range(1, num_products.bit_length())
        ]
        terms = zip(gates.coefficients.T[..., None], products(values, earlier), strict=True)
        trees = sum(coefficient * product for coefficient, product in terms)
        # XLA's product of matrices is quicker than its sum of rows, or its product with a vector.
        total = _product(np.ones((2, num_gates), np.float32), trees)[0]
        return total + _product(self.linear, inputs)


def products(first: Array, others: Iterable[Array]) -> list[Array]:
    """`first` times each subset of `others`, in the order of counting in binary."""
    result = [first]
    for other in others:
        result += [product * other for product in result]
    return result


def soft_interval(past_lower: Any, past_upper: Any) -> Any:
    """Two between the edges and zero outside them, given distances in half-widths of an edge."""
    return _smooth_step(past_lower) - _smooth_step(past_upper)


def _smooth_step(position: Any) -> Any:
    """A cubic from -1 to 1. It is much cheaper than tanh, and exactly flat beyond its ends."""
    one = position.dtype.type(1)
    is_constant = isinstance(position, np.ndarray)
    inside = position.clip(-one, one) if is_constant else lax.clamp(-one, position, one)
    return inside * (1.5 - 0.5 * inside * inside)


def _product(left: Any, right: Any) -> Array:
    # Accelerators would otherwise round more coarsely than a sharp gate is wide.
    return jnp.matmul(left, right, precision="highest")
