"""Steady trends in the log spread, each along the ranks of one variable.

A few boxes would follow such a trend only roughly. Under skewed errors, which end sharply on one
side, f would then bend to trace that edge, and take in a variable that moves only the spread.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, UInt32

from fitfit_jax.likelihoods.flexible.spread import Evidence, Spread, log_prior_over_proposal
from fitfit_jax.runtime.bitsets import RowValues, add_up, keep
from fitfit_jax.runtime.compilation import kernel_loop, single_kernel
from fitfit_jax.runtime.indexing import get_at, set_at
from fitfit_jax.runtime.randomness import below, uniform
from fitfit_jax.terms.forest.boxes import Snapshot
from fitfit_jax.terms.forest.rules import Predictors, Rule

NUM_RAMPS = 4
RAMP_BITS = 4, NUM_RAMPS
ON_CHANCE, RISE_SD = 0.1, 1.5  # of the prior. The rise is from the lowest rank to the highest.
_STAIRS = 16  # a ramp is a flight of equal steps, so that it can be stored as boxes
_DEATH = 0.25


class Ramps(NamedTuple):
    is_on: Bool[Array, "*ramps"]
    variable: Int32[Array, "*ramps"]
    rise: Float[Array, "*ramps"]  # zero for one that is off

    @classmethod
    def flat(cls) -> "Ramps":
        zeros: Any = np.zeros(NUM_RAMPS, np.int32)
        return cls(zeros > 0, zeros, zeros.astype(np.float32))

    def update(
        self,
        bits: UInt32[Array, "words ramps"],
        spread: Spread,
        inverse: RowValues,
        rows: Evidence,
        may_grow: Array,
    ) -> tuple["Ramps", RowValues]:
        """Each is born, dies or draws a new rise. `inverse` is each row's inverse spread."""
        drawn = spread.variables[below(bits[0], spread.num_usable)]
        is_born = may_grow & (spread.num_usable > 0) & ~spread.predictors.is_factor[drawn]
        is_on = jnp.where(self.is_on, uniform(bits[1]) > _DEATH, is_born)
        proposed = Ramps(is_on, jnp.where(self.is_on, self.variable, drawn), self.rise)
        return single_kernel(_visit)(
            spread.predictors, self, proposed, inverse, rows, uniform(bits[2:]).T
        )

    def as_trees(self, predictors: Predictors) -> Snapshot:
        """A tree of one split for each step, with the three slots that a box has."""
        stair = np.arange(1, _STAIRS, dtype=np.int32)[:, None]
        cut = (stair * (predictors.num_cuts[self.variable] + 1) - 1) // _STAIRS
        code = Rule(self.variable, cut, stair <= _STAIRS // 2).code()  # type: ignore[arg-type]
        is_on, half, code = (
            jnp.broadcast_to(part, cut.shape).ravel()
            for part in (self.is_on, self.rise / (2 * (_STAIRS - 1)), code)
        )
        rule = jnp.stack([0 * code, code, 0 * code])
        return Snapshot(
            1 + is_on.astype(jnp.int32), 0 * rule, rule, jnp.stack([-half, half, 0 * half])
        )


def _heights(predictors: Predictors, variable: Array) -> RowValues:
    """Each row's height on a ramp that rises by one about zero. Missing values are halfway up."""
    *planes, missing = get_at(predictors.planes, variable)
    bins = sum(keep(plane, 2.0**bit) for bit, plane in enumerate(planes))
    num_bins = get_at(predictors.num_cuts, variable).astype(jnp.float32) + 1
    stairs = keep(~missing, jnp.floor((bins * _STAIRS + 0.5) / num_bins))
    return (stairs + keep(missing, _STAIRS / 2)) / (_STAIRS - 1) - 0.5


def _visit(
    predictors: Predictors,
    ramps: Ramps,
    proposed: Ramps,
    inverse: RowValues,
    rows: Evidence,
    uniforms: Array,
) -> tuple[Ramps, RowValues]:
    def visit(index: Array, carry: tuple[Ramps, RowValues]) -> tuple[Ramps, RowValues]:
        ramps, inverse = carry
        old, new, (share, accept) = get_at((ramps, proposed, uniforms), index)
        heights = jax.lax.optimization_barrier(_heights(predictors, new.variable))

        def newton_step(rise: Array, inverse: RowValues) -> tuple[Array, Array]:
            """The centre and scale of a logistic proposal from this rise."""
            squares = rows.squares * inverse**2
            slope = add_up(heights * (squares - rows.cross * inverse - rows.size))
            precision = add_up(heights**2 * (rows.size + squares)) + RISE_SD**-2
            return rise + (slope - rise / RISE_SD**2) / precision, 0.7 * precision**-0.5

        centre, scale = newton_step(old.rise, inverse)
        rise = jnp.where(new.is_on, centre + scale * jnp.log(share / (1 - share)), 0)
        after = jax.lax.optimization_barrier(inverse * jnp.exp((old.rise - rise) * heights))
        gain = add_up(
            rows.size * (old.rise - rise) * heights
            + (after - inverse) * (rows.cross - rows.squares * (after + inverse) / 2)
        )
        odds = np.log(ON_CHANCE / (1 - ON_CHANCE) * _DEATH).astype(np.float32)
        gain += new.is_on * (odds + log_prior_over_proposal(rise, RISE_SD, centre, scale))
        back = newton_step(rise, after)
        gain -= old.is_on * (odds + log_prior_over_proposal(old.rise, RISE_SD, *back))
        accepts = jnp.log(accept) < gain
        ramp = jax.tree.map(lambda a, b: jnp.where(accepts, a, b), new._replace(rise=rise), old)
        return set_at(ramps, ramp, index), jnp.where(accepts, after, inverse)

    return kernel_loop(0, NUM_RAMPS, visit, (ramps, inverse))
