"""y = f(x) + s(x) e, where e has mean zero and a learned shape; or, rarely, y is wild."""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.flexible import shape as shapes
from fitfit_jax.likelihoods.flexible.benchmark import Tally, benchmarked
from fitfit_jax.likelihoods.flexible.errors import FlexibleErrors, wild_density
from fitfit_jax.likelihoods.flexible.ramps import RAMP_BITS, Ramps
from fitfit_jax.likelihoods.flexible.shape import Mixture, Shape
from fitfit_jax.likelihoods.flexible.spread import NUM_BOXES, NUM_WORDS, Boxes, Evidence, Spread
from fitfit_jax.likelihoods.normal import Normal
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.likelihoods.wild import suspects
from fitfit_jax.runtime.bitsets import (
    RowValues,
    add_up,
    keep,
    padded_words,
    size,
    to_row_values,
)
from fitfit_jax.runtime.randomness import uniform
from fitfit_jax.terms.forest.binning import bin_predictors
from fitfit_jax.terms.protocol import Precision, Shapes, Turn

# The warm-up starts with the textbook model, so that the trees find what x explains before the
# errors can excuse it. It frees the spread next, under mild tails: free ones would stand in for it,
# and with none it would box in single large errors.
_RAMPS_FROM, _SPREAD_FROM, _SHAPE_FROM = 0.3, 0.4, 0.5
_EARLY_TEMPER = 0.3  # until then, skew would make chance patterns in the spread look certain
_ROWS_PER_WILD = 200
_LEAST_BLUR = 5e-3  # of sd(y). With less, the rounding of a fit could make rows look wild.
_FARTHEST = 1e6  # ranges of y. Beyond, its square could overflow.


class FlexibleState(NamedTuple):
    shape: Shape
    boxes: Boxes
    ramps: Ramps
    inverse: RowValues  # of each row's spread
    variance: Float[Array, ""]  # of the errors at a weight of one, averaged over the rows
    weights: RowValues
    tally: Tally


class Flexible(NamedTuple):
    """Given each row's component of the mixture, y is normal.

    A value that many rows share would draw a component onto itself, with ever less variance. So
    the log likelihood of each row is averaged over a `blur` of y, whose variance this is.
    """

    spread: Spread
    rough_sigma: Any
    blur: RowValues
    is_suspect: RowValues
    rows_per_wild: Any
    prior_sd: Any

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["Flexible", np.ndarray, Units]:
        y, used = response.values, weights > 0
        is_suspect = suspects(design, y, used)
        _, tame, units = Normal.of(design, response, weights * ~is_suspect, settings)
        y = np.where(used, (y - units.centre) / units.scale, 0).clip(-_FARTHEST, _FARTHEST)
        _, value, counts = np.unique(
            np.where(used, y, np.inf), return_inverse=True, return_counts=True
        )
        ties = used * ~is_suspect * (counts[value] - 1) / used.sum()
        blur = (ties * units.rough_sigma) ** 2 + _LEAST_BLUR**2 * (tame[used].var() or 1)

        num_words = padded_words(len(y))
        blur, flags = (to_row_values(values, num_words) for values in (blur, is_suspect))
        spread, sigma = Spread.of(bin_predictors(design, num_words)), np.float32(units.rough_sigma)
        return (
            cls(
                spread, sigma, blur, flags, np.float32(_ROWS_PER_WILD), shapes.prior_sd(ties.max())
            ),
            y,
            units,
        )

    def init(self, observed: Observed) -> FlexibleState:
        zeros: Any = np.zeros(observed.y.shape, np.float32)
        weights = (
            zeros + 1 if observed.weights is None else observed.weights + (observed.weights == 0)
        )
        inverse = weights**0.5 / self.rough_sigma
        start: Any = (
            shapes.MILD_TAILS,
            Boxes.flat(),
            Ramps.flat(),
            inverse,
            self.rough_sigma**2,
            weights,
        )
        return FlexibleState(*start, Tally(zeros, zeros, zeros, zeros))  # type: ignore[call-arg]

    def random_shapes(self, observed: Observed) -> Shapes:
        return [observed.y.shape, (2, 4), (), (NUM_WORDS, NUM_BOXES), RAMP_BITS]

    def impute(
        self,
        turn: Turn,
        state: FlexibleState,
        observed: Observed,
        target: RowValues,
        residual: RowValues,
    ) -> tuple[FlexibleState, RowValues, RowValues]:
        """Draw the shape with the components summed out, then the components, then the spread."""
        row_bits, shape_bits, accept_bits, box_bits, ramp_bits = turn.bits
        fit, counted = target - residual, keep(observed.rows, 1.0)
        error, is_free = (observed.y - fit) * counted, turn.progress >= _SHAPE_FROM

        def chances(shape: Shape) -> list[RowValues]:
            """The running total of each row's density: wild first, and then each component."""
            parts = Mixture.of(shape).densities(error * state.inverse, self.blur * state.inverse**2)
            wild = jnp.exp(shape[3]) * wild_density(observed.y) / state.inverse
            return list(itertools.accumulate([wild, *parts]))

        held = jnp.where(turn.progress < _RAMPS_FROM, shapes.NORMAL, shapes.MILD_TAILS)
        old, num_rows = jnp.where(is_free, state.shape, held), size(observed.rows)
        new = shapes.propose(shape_bits, old, num_rows)
        gain = add_up(counted * jnp.log(chances(new)[-1] / chances(old)[-1]))
        old_prior, new_prior = (
            shapes.log_prior(shape, self.prior_sd, self.rows_per_wild)
            - num_rows * jnp.log1p(jnp.exp(shape[3]))
            for shape in (old, new)
        )
        accepts = is_free & (jnp.log(uniform(accept_bits)) < gain + new_prior - old_prior)
        shape = jnp.where(accepts, new, old)

        mixture, totals = Mixture.of(shape), chances(shape)
        drawn = uniform(row_bits) * totals[-1]
        is_tame = jnp.where(is_free, drawn > totals[0], self.is_suspect == 0) * counted
        mean, precision = mixture.mean[0], mixture.sd[0] ** -2
        for component, total in enumerate(totals[1:-1], start=1):
            mean = jnp.where(drawn > total, mixture.mean[component], mean)
            precision = jnp.where(drawn > total, mixture.sd[component] ** -2, precision)
        precision *= is_tame

        rows = Evidence(is_tame, precision * (error**2 + self.blur), precision * error * mean)
        rows = Evidence(*(jnp.where(is_free, 1, _EARLY_TEMPER) * part for part in rows))
        ramps, inverse = state.ramps.update(
            ramp_bits, self.spread, state.inverse, rows, turn.progress >= _RAMPS_FROM
        )
        boxes, inverse = self.spread.update(
            box_bits, state.boxes, inverse, rows, turn.progress >= _SPREAD_FROM
        )
        given = counted if observed.weights is None else observed.weights
        variance = mixture.variance * add_up(given / inverse**2) / num_rows
        now = Tally(counted, is_tame, fit, 1 / inverse)
        tally = jax.tree.map(lambda old, new: old + (turn.progress >= 1) * new, state.tally, now)
        state = FlexibleState(
            shape, boxes, ramps, inverse, variance, variance * precision * inverse**2, tally
        )
        residual = is_tame * (error - mean / inverse)
        return state, fit + residual, residual

    def precision(self, state: FlexibleState, observed: Observed) -> Precision:
        return Precision(observed.rows, state.variance, state.weights)

    def update(
        self, turn: Turn, state: FlexibleState, observed: Observed, residual: RowValues
    ) -> FlexibleState:
        return state

    def record(self, state: FlexibleState) -> Any:
        parts = state.boxes.as_trees(), state.ramps.as_trees(self.spread.predictors)
        log_spread = jax.tree.map(lambda *fields: jnp.concatenate(fields, -1), *parts)
        return log_spread, Mixture.of(state.shape), jax.nn.sigmoid(state.shape[3])

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        return given.plus_noise(rng)

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        log_spread, mixture, wild_share = records
        constant = log_spread.constant + np.log(units.sigma_unit * units.rough_sigma)
        means = Tally.means([state.tally for state in last_states])
        errors = FlexibleErrors(
            sigma=sigma,
            log_spread=replace(log_spread, constant=constant),
            means=mixture.mean,
            sds=mixture.sd,
            wild_share=wild_share,
            wild_law=(units.centre, units.scale),
            wild_rows=np.flatnonzero((means.sweeps > 0) & (means.tame < 1 / 2)),
        )
        return errors, benchmarked(units, means, observed, skews=mixture.mean[:, -1])
