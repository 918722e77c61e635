"""The prior of Chipman, George and McCulloch (2010) on trees and leaves."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from fitfit_jax.runtime.bitsets import add_up
from fitfit_jax.runtime.randomness import chi_squared, uniform
from fitfit_jax.terms.forest.rules import Predictors, Rule
from fitfit_jax.terms.forest.trees import MAX_DEPTH, ByTree, Forest, ancestors, count, depth

TOTAL_MASS = 1 << 30


class Prior(NamedTuple):
    """A node at depth d splits with probability `base / (1 + d) ** power`, if it can."""

    base: Float[Array, ""]
    power: Float[Array, ""]
    min_leaf_size: Float[Array, ""]
    leaf_variance: Float[Array, ""]  # where it is learned, its value at the start
    leaf_scale: Float[Array, ""]  # above zero, leaf_variance ~ leaf_scale / chi^2(1)
    split_weights: Float[Array, " variables"]  # zero bars a variable, and must where it has no cut


class SplitMass(NamedTuple):
    """Split weights as whole numbers, so that the weight open at a node is an exact difference."""

    held: Int32[Array, " variables"]
    ends: Int32[Array, " variables"]  # the running total

    @staticmethod
    def unit(bits: Array, end: Array) -> Array:
        """Uniform below `end`, which is too near the range of the bits to take a remainder."""
        return jnp.minimum((uniform(bits) * end).astype(jnp.int32), end - 1)

    def variable_at(self, unit: Array) -> Array:
        """The variable that holds each of these units."""
        method = "compare_all" if len(self.ends) <= 256 else "scan"
        return jnp.searchsorted(self.ends[:-1], unit, "right", method=method).astype(jnp.int32)


class OpenCuts(NamedTuple):
    """What a node's ancestors leave of one variable."""

    first: ByTree  # cuts are proposed from first <= cut < end
    end: ByTree
    number: ByTree  # how many are open: fewer, where a factor has lost levels


def as_mass(weights: Float[Array, " variables"]) -> SplitMass:
    """Share out about 2^30 units by weight, at least one for any weight above zero."""
    share = weights / weights.sum().clip(1e-30) * (0.999 * TOTAL_MASS)
    held = share.astype("int32").clip(1) * (weights > 0)
    return SplitMass(held, held.cumsum(dtype="int32"))


def split_probability(prior: Prior, node_depth: Array, open_mass: Array) -> Array:
    depths = jnp.arange(MAX_DEPTH + 2, dtype=jnp.float32)
    by_depth = jnp.where(depths < MAX_DEPTH, prior.base * (1 + depths) ** -prior.power, 0)
    return jnp.where(open_mass > 0, by_depth[node_depth], 0)


def closed_mass(forest: Forest, node: Array, mass: SplitMass) -> Int32[Array, "slots trees"]:
    """The mass of each variable with no cut left at `node`, in the slot that used it up."""
    left_of, right_of = ancestors(forest, node)
    closing = (left_of & forest.split.closes_left) | (right_of & forest.split.closes_right)
    held = mass.held.at[forest.split.rule.variable].get(mode="promise_in_bounds")
    return jnp.where(closing, held, 0)


def open_cuts(forest: Forest, node: ByTree, variable: ByTree, predictors: Predictors) -> OpenCuts:
    rules = forest.split.rule
    left_of, right_of = (side & (rules.variable == variable) for side in ancestors(forest, node))
    total, is_factor = predictors.num_cuts[variable], predictors.is_factor[variable]
    first = jnp.max(jnp.where(right_of, rules.cut + 1, 0), axis=0)
    end = jnp.min(jnp.where(left_of, rules.cut, total), axis=0)
    levels = total - count(left_of)
    levels = jnp.where((first > 0) | (levels < 2), 0, levels)
    return OpenCuts(
        first=jnp.where(is_factor, 0, first),
        end=jnp.where(is_factor, total, end),
        number=jnp.where(is_factor, levels, end - first),
    )


def closes(
    rule: Rule, cuts: OpenCuts, predictors: Predictors
) -> tuple[Bool[Array, " trees"], Bool[Array, " trees"]]:
    """Whether the rule leaves no cut of its variable to the left child, and to the right."""
    is_factor = predictors.is_factor[rule.variable]
    left = jnp.where(is_factor, cuts.number == 2, rule.cut == cuts.first)
    return left, is_factor | (rule.cut == cuts.end - 1)


def split_odds(
    prior: Prior, node: Array, mass_here: Any, mass_left: Any, mass_right: Any
) -> Float[Array, " trees"]:
    """The prior odds that `node` has two leaves below it, against being a leaf itself."""
    splits = split_probability(prior, depth(node), mass_here)
    left_splits = split_probability(prior, depth(node) + 1, mass_left)
    right_splits = split_probability(prior, depth(node) + 1, mass_right)
    return splits * (1 - left_splits) * (1 - right_splits) / (1 - splits)


def draw_leaf_variance(bits: Array, node: Array, value: Array, prior: Prior) -> Float[Array, ""]:
    """A sum of squares over a chi-squared, unless the prior fixes it. Node 0 holds no value."""
    squares = prior.leaf_scale + add_up(value.ravel() ** 2)
    drawn = squares / chi_squared(bits, 1 + count(node > 0).sum(dtype=jnp.float32))
    return jnp.where(prior.leaf_scale > 0, drawn, prior.leaf_variance)
