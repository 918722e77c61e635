"""The log spread of the errors: a constant, plus a step on each of a few boxes of x.

A box is one side of one or two rules. Skewed errors shift as they stretch, so no latent values make
this a normal regression that the forest's sweep could fit. But given each row's component, three
sums over a box give its exact likelihood, which is all that Metropolis-Hastings needs.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt32

from fitfit_jax.runtime.bitsets import Rows, RowValues, add_up, keep
from fitfit_jax.runtime.compilation import kernel_loop, single_kernel
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.runtime.randomness import below, uniform
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.rules import Predictors, Rule, rows_going_right

NUM_BOXES = 24  # the first is the constant
NUM_WORDS = 8
STEP_SD, CONSTANT_SD = 0.75, 2.0
TWO_RULES = 0.25  # the prior chance that a box has a second rule
_VISITS = 6  # boxes in a sweep
_DEATH = _NEW_SECOND_RULE = 0.25  # the other moves of a box that is on shift its cuts
_REACH = 6


class Boxes(NamedTuple):
    num_rules: Int32[Array, "*boxes"]  # with none, a box is off and its height is zero
    rule: Int32[Array, "*boxes 2"]  # as codes
    is_right: Bool[Array, "*boxes 2"]
    height: Float[Array, "*boxes"]

    @classmethod
    def flat(cls) -> "Boxes":
        rules: Any = np.zeros((NUM_BOXES, 2), np.int32)
        return cls(rules[:, 0], rules, rules > 0, rules[:, 0].astype(np.float32))

    def rows(self, predictors: Predictors) -> Rows:
        """Those in one box."""
        sides = [
            rows_going_right(predictors, Rule.from_code(self.rule[k]))
            ^ -(~self.is_right[k]).astype(jnp.int32)
            | -(self.num_rules <= k).astype(jnp.int32)
            for k in range(2)
        ]
        return sides[0] & sides[1]

    def as_trees(self) -> Snapshot:
        """Each box as a tree in which one leaf is not zero."""
        first = self.is_right[:, 0].astype(jnp.int32) * (self.num_rules > 0)
        leaf = jnp.where((self.num_rules == 2) & self.is_right[:, 1], 2, first)
        zero = jnp.zeros_like(first)
        value = self.height * (jnp.arange(3)[:, None] == leaf)
        rules = jnp.stack([zero, *self.rule.T])
        return Snapshot(1 + self.num_rules, jnp.stack([zero, zero, first]), rules, value)


class Evidence(NamedTuple):
    """With u the inverse of its spread, a row's log likelihood is
    `size log u - squares u^2 / 2 + cross u`. So is that of a sum of rows."""

    size: Array
    squares: Array
    cross: Array

    def log_likelihood(self, height: Array) -> Array:
        change = jnp.expm1(-height)
        return -self.size * height + change * (self.cross - self.squares * (1 + change / 2))

    def approximation(self, prior_sd: Array) -> tuple[Array, Array]:
        """The centre and scale of a logistic that is near the posterior of a height."""
        size, squares, cross = self.size + 1e-3, self.squares + 1e-3, self.cross
        mode = (cross + jnp.sqrt(cross**2 + 4 * squares * size)) / (2 * squares)
        mode = jnp.maximum(mode, 1e-9)
        information = size + squares * mode**2
        precision = information + prior_sd**-2
        return -jnp.log(mode) * information / precision, 0.6 * precision**-0.5


class Spread(NamedTuple):
    """Each box is on with a chance that is Beta(1, `off_weight`). Rules are uniform."""

    predictors: Predictors
    variables: Int32[Array, " variables"]  # those that have cuts come first
    num_usable: Int32[Array, ""]
    off_weight: Float[Array, ""]

    @classmethod
    def of(cls, predictors: Predictors) -> "Spread":
        usable = np.asarray(predictors.num_cuts) > 0
        fields: Any = np.argsort(~usable, kind="stable").astype(np.int32), np.int32(usable.sum())
        # Even odds that the spread is constant.
        return cls(predictors, *fields, np.float32(NUM_BOXES - 1))  # type: ignore[call-arg]

    def update(
        self,
        bits: UInt32[Array, "words boxes"],
        boxes: Boxes,
        inverse: RowValues,
        rows: Evidence,
        may_grow: Array,
    ) -> tuple[Boxes, RowValues]:
        """Move the constant and a few boxes. `inverse` is each row's inverse spread."""
        first = below(bits[0, 0], NUM_BOXES - 1)
        proposed = self._propose(bits[:-2], boxes, may_grow)
        return single_kernel(_visit)(
            self, boxes, proposed, inverse, rows, uniform(bits[-2:]), first
        )

    def _propose(self, bits: Array, boxes: Boxes, may_grow: Array) -> Boxes:
        kind, sizes, variable_bits, cut_bits = uniform(bits[0]), bits[1], bits[2:4].T, bits[4:6].T
        is_off, old = boxes.num_rules == 0, Rule.from_code(boxes.rule)
        resizes = is_off | (kind > 1 - _NEW_SECOND_RULE)
        is_new = jnp.stack([is_off, resizes], axis=1)
        drawn = self.variables[below(variable_bits >> 2, self.num_usable)]
        variable = jnp.where(is_new, drawn, old.variable)
        shifted = old.cut + below(cut_bits, 2 * _REACH + 1) - _REACH
        num_cuts = jnp.maximum(self.predictors.num_cuts[variable], 1)
        cut = jnp.where(is_new, below(cut_bits, num_cuts), shifted % num_cuts)
        rule = Rule(variable, cut, jnp.where(is_new, variable_bits & 1 > 0, old.missing_right))
        num_rules = jnp.where(resizes, 1 + (uniform(sizes) < TWO_RULES), boxes.num_rules)
        is_on = jnp.where(is_off, may_grow & (self.num_usable > 0), kind > _DEATH)
        is_right = jnp.where(is_new, variable_bits & 2 > 0, boxes.is_right)
        num_rules *= is_on & (np.arange(NUM_BOXES) > 0)
        return Boxes(num_rules.astype(jnp.int32), rule.code(), is_right, boxes.height)


def _visit(
    spread: Spread,
    boxes: Boxes,
    proposed: Boxes,
    inverse: RowValues,
    rows: Evidence,
    uniforms: Array,
    first: Array,
) -> tuple[Boxes, RowValues]:
    def visit(turn: Array, carry: tuple[Boxes, RowValues]) -> tuple[Boxes, RowValues]:
        boxes, inverse = carry
        index = jnp.where(turn == 0, 0, 1 + (first + turn) % (NUM_BOXES - 1))
        old, new = get_at(boxes, index), get_at(proposed, index)
        prior_sd = jnp.where(turn == 0, jnp.float32(CONSTANT_SD), STEP_SD)
        members = jnp.stack([box.rows(spread.predictors) for box in (old, new)])
        inverse *= 1 + keep(members[0], jnp.expm1(old.height))

        def measure(side: Array, found: Evidence) -> Evidence:
            inside = keep(get_at(members, side), 1.0)
            terms = rows.size, rows.squares * inverse**2, rows.cross * inverse
            return set_at(found, Evidence(*(add_up(inside * term) for term in terms)), side)

        sums = kernel_loop(0, 2, measure, Evidence(*jnp.zeros((3, 2), jnp.float32)))
        centre, scale = sums.approximation(prior_sd)
        share, accept = get_at(uniforms.T, index)
        is_on = (jnp.stack([old.num_rules, new.num_rules]) > 0) | (turn == 0)
        drawn = centre[1] + scale[1] * jnp.log(share / (1 - share))
        heights = jnp.where(is_on, jnp.stack([old.height, drawn]), 0)
        others = jnp.sum(boxes.num_rules > 0, dtype=jnp.float32) - (old.num_rules > 0)
        odds = (1 + others) / (spread.off_weight + NUM_BOXES - 2 - others) * _DEATH
        weights = sums.log_likelihood(heights) + log_prior_over_proposal(
            heights, prior_sd, centre, scale
        )
        weights = jnp.where(is_on, weights + jnp.log(odds), 0)
        accepts = jnp.log(accept) < weights[1] - weights[0]
        box = jax.tree.map(
            lambda a, b: jnp.where(accepts, a, b), new._replace(height=heights[1]), old
        )
        inverse *= 1 + keep(get_at(members, accepts), jnp.expm1(-box.height))
        return set_at(boxes, box, index), inverse

    return kernel_loop(0, 1 + _VISITS, visit, (boxes, inverse))


def log_prior_over_proposal(height: Array, prior_sd: Any, centre: Array, scale: Array) -> Array:
    distance = abs(height - centre) / scale
    logistic = -distance - 2 * jnp.log1p(jnp.exp(-distance)) - jnp.log(scale)
    return -((height / prior_sd) ** 2) / 2 - jnp.log(prior_sd * (2 * np.pi) ** 0.5) - logistic
