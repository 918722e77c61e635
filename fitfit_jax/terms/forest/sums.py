"""The sufficient statistics of a leaf, and the likelihood that they give."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array


class Sums(NamedTuple):
    """Over some rows: the weighted residual of the other trees, the weights, and the rows."""

    partial: Array
    weight: Array
    size: Array

    def less(self, other: "Sums") -> "Sums":
        weight = jnp.maximum(self.weight - other.weight, 0)  # rounding can pass zero
        return Sums(self.partial - other.partial, weight, self.size - other.size)

    def plus(self, partial: Array) -> "Sums":
        return self._replace(partial=self.partial + partial)

    def only_if(self, condition: Array) -> "Sums":
        return Sums(*(jnp.where(condition, field, 0) for field in self))


def draw_leaf(leaf: Sums, normal: Array, noise_variance: Array, leaf_variance: Array) -> Array:
    """A leaf's value from its normal posterior, given a standard normal."""
    spread = lax.rsqrt(leaf.weight + noise_variance / leaf_variance)
    return (leaf.partial * spread + normal * jnp.sqrt(noise_variance)) * spread


def log_likelihood_ratio(
    node: Sums, old: Sums, new: Sums, noise_variance: Array, shrinkage: Array
) -> Array:
    """Of sending `new` right from `node` against sending `old`, with leaf values integrated out.

    No split is a split that sends nothing right: an empty leaf's likelihood is one.
    """

    def weigh(right: Sums) -> tuple[Array, Array, Array]:
        # The sum of squares between the two sides. That of the whole node, far larger, would
        # cancel between the splits and leave its rounding behind.
        left = node.less(right)
        on_left, on_right = left.weight + shrinkage, right.weight + shrinkage
        gap = left.partial / on_left - right.partial / on_right
        return gap**2 * on_left * on_right / (on_left + on_right), on_left, on_right

    (new_gain, new_left, new_right), (old_gain, old_left, old_right) = weigh(new), weigh(old)
    occam = jnp.log(old_left / new_left * (old_right / new_right))
    return ((new_gain - old_gain) / noise_variance + occam) / 2
