"""A differentiable ensemble of soft trees."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt

from fitfit_jax.data.checks import check_count
from fitfit_jax.surrogates.link import Link
from fitfit_jax.surrogates.protocol import PointwiseLoss
from fitfit_jax.surrogates.rows import Rows
from fitfit_jax.surrogates.soft.ensemble import Ensemble, Inputs
from fitfit_jax.surrogates.soft.growth import SPAN, Grid, Growth, try_gate
from fitfit_jax.surrogates.soft.linear import linear_step
from fitfit_jax.surrogates.soft.objective import Objective
from fitfit_jax.surrogates.soft.training import BATCH_SIZE, Batches, train

# After each round: the share of the trees that have been tried, and of the steps taken.
_FULL_ROUNDS = [(0.25, 0.2), (0.5, 0.4), (0.75, 0.6), (1, 1)]
_QUICK_ROUNDS = [(0.25, 0.12), (0.5, 0.33)]
_LEAST_BATCHES = 32


class Scaling(NamedTuple):
    """Gives each column mean zero and the range `SPAN`, and drops those that do not vary."""

    centre: Float[Array, " width"]
    factor: Float[Array, " width"]

    def __call__(self, columns: Float[Array, "rows width"]) -> Inputs:
        scaled = jnp.where(self.factor > 0, (columns - self.centre) * self.factor, 0)
        return jnp.pad(scaled.T, ((0, 1), (0, 0)), constant_values=1)


class SoftFit(NamedTuple):
    scaling: Scaling
    ensemble: Ensemble
    link: Link


@dataclass(frozen=True)
class SoftTrees:
    """A linear term plus oblivious trees with smooth, oblique gates, trained on the loss.

    Rounds of boosting, which add gates where the data call for them, alternate with rounds of
    Adam, which move, tilt and sharpen them. Predictions have a continuous first derivative.

    Args:
        num_trees: The most trees. Each adds one gate, and shares the others with earlier trees.
        depth: Gates in a tree.
        num_steps: Steps of Adam in all.

    Example:
        >>> import fitfit_jax as ff
        >>> X, _, fit, _ = ff.simulate.linear(200, 4, coefficients=(2.0, -1.5))
        >>> ff.search(X, fit, surrogate=ff.SoftTrees(), max_size=2).subsets[2]
        ('x1', 'x2')
    """

    num_trees: int = 48
    depth: int = 3
    num_steps: int = 320
    has_quick_fit: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_count("depth", self.depth, least=1, most=5)
        check_count("num_trees", self.num_trees, least=self.depth, most=10_000)
        check_count("num_steps", self.num_steps, most=1_000_000)

    def fit(
        self,
        key: PRNGKeyArray,
        columns: Float[Array, "rows width"],
        mask: Bool[Array, " width"],
        target: Float[Array, " rows"],
        weights: Float[Array, " rows"],
        loss: PointwiseLoss,
        quick: Bool[Array, ""] | bool = False,
    ) -> SoftFit:
        """Fit, with no random numbers. A `quick` fit is enough to rank subsets."""
        rows = Rows.of(columns, mask, target, weights)
        objective = Objective.of(rows, loss)
        lowest, highest = rows.ranges
        varies = lowest < highest
        scaling = Scaling(
            rows.shares @ rows.columns, jnp.where(varies, SPAN / (highest - lowest), 0)
        )
        inputs, size = scaling(rows.columns), rows.effective_size
        grid = Grid.of(inputs, scaling(lowest[None])[:-1, 0], varies, rows.shares > 0, size)
        drawn = rows.sample(max(len(target) // BATCH_SIZE, _LEAST_BATCHES), BATCH_SIZE)
        batches = Batches(inputs.T[drawn].transpose(0, 2, 1), objective.target[drawn], size)
        milestones, num_rounds = self._plan(quick)

        def run_round(index: Array, state: tuple[Growth, Ensemble]) -> tuple[Growth, Ensemble]:
            growth, change = state
            (tried, taken), (to_try, to_take) = lax.dynamic_slice_in_dim(milestones, index, 2)
            left = objective.near(growth.ensemble.plus(change)(inputs))
            slopes, left = linear_step(inputs, left, size)
            start = growth.ensemble._replace(linear=growth.ensemble.linear + slopes)
            growth, _ = lax.fori_loop(
                tried,
                to_try,
                lambda attempt, state: try_gate(grid, attempt, *state),
                (growth._replace(ensemble=start), left),
            )
            return growth, train(
                growth.ensemble, change, batches, objective.batch_slope, taken, to_take
            )

        empty = Ensemble.empty(self.num_trees, self.depth, len(mask))
        latest = jnp.zeros((self.depth - 1, len(target)), jnp.float32)
        growth = Growth(empty, jnp.uint32(0), latest, jnp.zeros(len(mask), bool))
        growth, change = lax.fori_loop(jnp.uint32(0), num_rounds, run_round, (growth, empty))
        return SoftFit(scaling, growth.ensemble.plus(change), objective.link)

    def predict(
        self, parameters: SoftFit, columns: Float[Array, "rows width"]
    ) -> Float[Array, " rows"]:
        """Evaluate the ensemble. This can be differentiated in the columns."""
        scaling, ensemble, link = parameters
        return link(ensemble(scaling(jnp.asarray(columns))))

    def _plan(self, quick: Array | bool) -> tuple[UInt[Array, "rounds+1 2"], UInt[Array, ""]]:
        """Trees tried and steps taken before each round, as values, so both plans share code."""
        plans = np.zeros((2, len(_FULL_ROUNDS) + 1, 2), np.uint32)
        for plan, rounds in zip(plans, (_QUICK_ROUNDS, _FULL_ROUNDS), strict=True):
            plan[1 : len(rounds) + 1] = np.ceil(
                np.multiply(rounds, (self.num_trees, self.num_steps))
            )
        num_rounds = jnp.where(quick, len(_QUICK_ROUNDS), len(_FULL_ROUNDS)).astype(jnp.uint32)
        return jnp.where(quick, plans[0], plans[1]), num_rounds
