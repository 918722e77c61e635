"""What share of a row a soft rule sends right."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int32

from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.terms.forest.rules import Rule

CUT_BITS = 13  # as many as a rule's code has room for
NUM_CUTS = 1 << CUT_BITS  # evenly spaced positions

Members = Float[Array, "slots rows"]


def has_subsets(num_levels: Any) -> Any:
    """Whether the upper half of a factor's cuts name sets of levels, with a bit for each.

    Up to three levels, every set is one level or all but one.
    """
    return (num_levels > 3) & (num_levels < CUT_BITS)


class Gate(NamedTuple):
    """A logistic curve in a number. A factor's rule is hard: one level, or a set, goes right."""

    variable: Int32[Array, "*batch"]
    centre: Float[Array, "*batch"]
    slope: Float[Array, "*batch"]
    reach: Float[Array, "*batch"]  # half the width of a level; zero for a number
    of_missing: Float[Array, "*batch"]
    subset: Int32[Array, "*batch"]  # a bit for each level that goes right, if not negative

    @classmethod
    def of(cls, rule: Rule, bandwidth: Array, num_levels: Array) -> "Gate":
        """`num_levels` is that of each rule's variable."""
        levels = jnp.maximum(num_levels, 1).astype(jnp.float32)
        centre = (rule.cut.astype(jnp.float32) + 0.5) / NUM_CUTS
        in_halves = has_subsets(num_levels)
        level = (jnp.floor(centre * levels * (1 + in_halves)) + 0.5) / levels
        return cls(
            rule.variable,
            jnp.where(num_levels > 0, level, centre),
            jnp.broadcast_to(0.5 / bandwidth, centre.shape),
            jnp.where(num_levels > 0, 0.5 / levels, 0),
            rule.missing_right.astype(jnp.float32),
            jnp.where(in_halves, rule.cut - NUM_CUTS // 2, -1),
        )

    def right(self, columns: Float[Array, "variables rows"]) -> Float[Array, " rows"]:
        """For one self."""
        position = get_at(columns, self.variable)
        is_missing = jnp.isnan(position)
        gap = jnp.where(is_missing, 0, position - self.centre)
        smooth = 0.5 + 0.5 * jnp.tanh(gap * self.slope)
        level = (jnp.where(is_missing, 0, position) * (0.5 / (self.reach + 1e-9))).clip(
            -1, CUT_BITS
        )
        is_in_set = (level >= 0) & (self.subset >> level.astype(jnp.int32).clip(0) & 1 == 1)
        is_named = jnp.where(self.subset < 0, abs(gap) < self.reach, is_in_set)
        share = jnp.where(self.reach > 0, is_named.astype(smooth.dtype), smooth)
        return jnp.where(is_missing, self.of_missing, share)


def divide(
    members: Members, share: Array, source: Array, slot: Array, is_root: Array
) -> tuple[Members, Array]:
    """Move a share of each row from one leaf to a new one, and give the new one's members too."""
    whole = jnp.where(is_root, 1, get_at(members, source))
    # Without barriers, XLA would work out the share twice, and copy all the leaves to read one.
    right = lax.optimization_barrier(whole * share)
    left, right = lax.optimization_barrier((whole - right, right))
    return set_at(set_at(members, left, source), right, slot), right
