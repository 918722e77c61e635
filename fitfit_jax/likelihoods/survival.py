"""Right-censored times: an accelerated failure time model, whose f is the median time.

The log of the time is a continuous y, with normal or flexible errors. Each sweep first draws the
log times that were censored (Henderson et al. 2020; Sparapani et al. 2023).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.likelihoods.continuous import Continuous
from fitfit_jax.likelihoods.divergences import squared_log_error
from fitfit_jax.likelihoods.kind import Positive
from fitfit_jax.likelihoods.protocol import Errors, Given, Observed, Units
from fitfit_jax.likelihoods.ranking import concordance
from fitfit_jax.runtime.bitsets import (
    RowValues,
    from_row_values,
    padded_words,
    size,
    to_row_values,
)
from fitfit_jax.runtime.randomness import normal_above
from fitfit_jax.terms.protocol import Precision, Shapes, Turn


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalErrors(Errors):
    """`logs` are the errors of the log time, and `median` is theirs. `event` flags the training
    rows that are not censored, and `event_share` is their share."""

    logs: Any
    median: float
    event: np.ndarray
    event_share: float

    is_direct: ClassVar[bool] = False

    @property
    def row_worth(self) -> float:
        """A row that is censored at its median keeps over half of its information."""
        return (1 + self.event_share) / 2

    def chain(self, index: int) -> Self:
        return replace(super().chain(index), logs=self.logs.chain(index))

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        return np.exp(predictor + self.median)

    def summary(self, draws: np.ndarray) -> np.ndarray:
        return np.exp(super().summary(np.log(draws)))

    def wild(self) -> np.ndarray:
        return self.logs.wild()[self.event[self.logs.wild()]]

    def with_wild(self, rows: np.ndarray) -> Self:
        event = np.bincount(rows, minlength=1) > 0
        return replace(self, logs=self.logs.with_wild(rows), event=event)

    def spread_inclusion(self, num_variables: int) -> np.ndarray:
        return self.logs.spread_inclusion(num_variables)

    def relative_variance(self, points: Design) -> np.ndarray:
        return self.logs.relative_variance(points)

    def noise(self, points: Design) -> np.ndarray:
        """On the log scale."""
        return self.logs.noise(points) - self.median

    def predictive(self, f: np.ndarray, points: Design, levels: list[float]) -> np.ndarray:
        return np.exp(super().predictive(np.log(f), points, levels))

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        logs, centre = np.log(y.values), np.log(f) - self.median
        density = self.logs.log_prob(replace(y, values=logs), centre, points, weights**0) - logs
        return weights * np.where(
            np.asarray(y.event), density, self.logs.log_survival(logs, centre, points)
        )


class TimesState(NamedTuple):
    logs: Any  # the state of their likelihood
    y: RowValues  # with the censored ones as they were last drawn


class CensoredTimes(NamedTuple):
    """`logs` is the likelihood of the log times, were they all known."""

    logs: Any
    least: RowValues  # in the sampler's units
    is_censored: RowValues

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple["CensoredTimes", np.ndarray, Units]:
        least, is_censored = np.log(response.values), ~np.asarray(response.event)
        # A start beyond each censored time also keeps the end of a study from counting as a tie.
        beyond = np.random.default_rng(0).exponential(least[weights > 0].std() / 2, len(least))
        start = Response(least + is_censored * beyond, "continuous")
        logs, y, units = Continuous.likelihoods[settings.likelihood].of(
            design, start, weights, settings
        )
        columns = (least - units.centre) / units.scale, is_censored * (weights > 0)
        return cls(logs, *(to_row_values(c, padded_words(len(y))) for c in columns)), y, units

    def init(self, observed: Observed) -> TimesState:
        return TimesState(self.logs.init(observed), observed.y)

    def random_shapes(self, observed: Observed) -> Shapes:
        return [observed.y.shape, *self.logs.random_shapes(observed)]

    def impute(
        self,
        turn: Turn,
        state: TimesState,
        observed: Observed,
        target: RowValues,
        residual: RowValues,
    ) -> tuple[TimesState, RowValues, RowValues]:
        """Given its last latent values, a row's residual is normal, and its y moves with it."""
        _, variance, weights = self.precision(state, observed)
        weights = jnp.ones_like(residual) if weights is None else weights
        moves = (self.is_censored > 0) & (weights > 0)
        sd = jnp.sqrt(variance / jnp.where(moves, weights, 1))
        drawn = sd * normal_above(turn.bits[0], (self.least - state.y + residual) / sd)
        change = jnp.where(moves, drawn - residual, 0)
        known = observed._replace(y=state.y + change)
        logs, target, residual = self.logs.impute(
            turn._replace(bits=turn.bits[1:]), state.logs, known, target + change, residual + change
        )
        return TimesState(logs, known.y), target, residual

    def precision(self, state: TimesState, observed: Observed) -> Precision:
        return self.logs.precision(state.logs, observed)

    def update(
        self, turn: Turn, state: TimesState, observed: Observed, residual: RowValues
    ) -> TimesState:
        own = turn._replace(bits=turn.bits[1:])
        return state._replace(logs=self.logs.update(own, state.logs, observed, residual))

    def record(self, state: TimesState) -> Any:
        return self.logs.record(state.logs)

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        return np.exp(given.plus_noise(rng))

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        states = [state.logs for state in last_states]
        logs, _ = self.logs.gather(records, states, observed, sigma, units)
        event = from_row_values(np.asarray(self.is_censored) == 0)
        share = 1 - float(self.is_censored.sum() / size(observed.rows))
        known = {"logs": logs, "median": logs.median, "event": event, "event_share": share}
        return SurvivalErrors(sigma=sigma, **known), units


class Survival(Positive):
    """Losses are on the log of the time: for errors of one normal law, that is their KL."""

    likelihoods: ClassVar = dict.fromkeys(Continuous.likelihoods, CensoredTimes)
    losses: ClassVar = {"rmse": squared_log_error}
    estimator = None
    quantity, additive_quantity = "median time", "log time"

    def notes(self, response: Response) -> Iterator[str]:
        yield from response.notes
        yield "Predictions are median times, and losses are on the log of the time."

    def even_scale(self, f: Any) -> Any:
        return np.log(f)

    def average(self, f: np.ndarray, shares: np.ndarray) -> Any:
        return np.exp(super().average(np.log(f), shares))

    def held_out(self, loss: Any, response: Response, f: np.ndarray) -> np.ndarray:
        """The deviance of lognormal times with these medians, and the spread that suits them best.
        A censored row counts by its chance of lasting so long."""
        from scipy.optimize import minimize_scalar
        from scipy.special import log_ndtr

        gaps = np.log(response.values / f)

        def deviance(log_sd: float) -> np.ndarray:
            z = gaps / np.exp(log_sd)
            of_event = z**2 + 2 * log_sd + np.log(2 * np.pi)
            return np.where(np.asarray(response.event), of_event, -2 * log_ndtr(-z))

        return deviance(minimize_scalar(lambda s: deviance(s).sum(), bounds=(-10, 5)).x)

    def scores(self, response: Response, f: np.ndarray, shares: np.ndarray) -> dict[str, float]:
        is_earlier = (response.values[:, None] < response.values) & np.asarray(response.event)[
            :, None
        ]
        return {
            "deviance": float(shares @ self.held_out(None, response, f)),
            "concordance": concordance(is_earlier, f, shares),
        }

    def held_out_name(self, loss_name: str) -> str:
        return "deviance"

    def trends(self, response: Response) -> np.ndarray:
        """Log-rank scores, whose mean is zero however the censoring depends on x."""
        _, time, sizes = np.unique(response.values, return_inverse=True, return_counts=True)
        hazard = np.bincount(time, response.event) / sizes[::-1].cumsum()[::-1]
        return (hazard.cumsum()[time] - response.event)[None]

    def strata(self, response: Response) -> np.ndarray:
        return 1.0 * np.asarray(response.event)

    def gaps(self, simulated: np.ndarray, response: Response) -> np.ndarray:
        """A simulated time that outlasts a censored one agrees with it."""
        gaps = np.log(simulated / response.values)
        return np.where(np.asarray(response.event), gaps, np.minimum(gaps, 0))
