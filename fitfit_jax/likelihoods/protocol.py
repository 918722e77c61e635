"""What the Gibbs step asks of a likelihood, and what a posterior asks of its draws."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response
from fitfit_jax.runtime.bitsets import Rows, RowValues
from fitfit_jax.terms.forest.prediction import Link
from fitfit_jax.terms.protocol import Precision, Shapes, Turn


class Observed(NamedTuple):
    """y in the sampler's units. Only `rows` count, but the predictor is kept on all rows."""

    y: RowValues
    rows: Rows
    weights: RowValues | None


class Units(NamedTuple):
    """The predictor is `centre + scale * terms`. The next two are in the sampler's units."""

    centre: float
    scale: float
    reach: float  # how far the terms may be expected to go either way
    rough_sigma: float
    sigma_unit: float = 1.0  # the sampler's sigma of one, in the units of y at a weight of one


class Given(NamedTuple):
    """One draw at some training rows, in the units of y or of its link."""

    predictor: np.ndarray  # rows, or predictors x rows
    sigma: float
    record: Any
    rows: np.ndarray

    def plus_noise(self, rng: np.random.Generator) -> np.ndarray:
        return self.predictor + rng.standard_normal(len(self.predictor)) * self.sigma


@dataclass(frozen=True, eq=False)
class Errors:
    """Posterior draws of how y varies about f. Here nothing is known of that.

    Arrays are chains x draws.
    """

    sigma: np.ndarray | None = None

    is_direct: ClassVar[bool] = True  # whether f is `link` of one predictor, and is then averaged

    @property
    def num_predictors(self) -> int:
        """The sums of terms that each draw has."""
        return 1

    @property
    def row_worth(self) -> float:
        """What a row tells of f, where one that the default loss is built for tells one."""
        return 1.0

    @property
    def row_variance(self) -> float:
        """That of a normal row which would tell as much of the predictor."""
        # A binary row says as much of its probit as a normal one of variance pi / 2, at best.
        return np.pi / 2 if self.sigma is None else float(np.mean(self.sigma**2))

    @property
    def link(self) -> Link | None:
        """What maps the predictor to the mean of y, if they differ."""
        return None

    def chain(self, index: int) -> Self:
        return self if self.sigma is None else replace(self, sigma=self.sigma[[index]])

    def take(self, draws: slice) -> Self:
        """With only these draws of whatever `mean` reads."""
        return self

    def tilted(self, tilt: float) -> Self:
        """For a population with the `tilt` of a `Response`."""
        return self

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        """f, where the predictor has a further normal part of this variance."""
        return predictor

    def summary(self, draws: np.ndarray) -> np.ndarray:
        """The prediction, given draws x points of f."""
        # A point's draws are summed in the same order, however many points are beside it.
        return np.moveaxis(draws, 0, -1).copy().mean(axis=-1)

    def predictive(self, f: np.ndarray, points: Design, levels: list[float]) -> np.ndarray:
        """Levels x points: quantiles of a new y, given draws x points of its f."""
        return np.quantile(f + self.noise(points), levels, axis=0)

    def wild(self) -> np.ndarray:
        """The positions of the training rows that are more probably wild than not."""
        return np.zeros(0, int)

    def with_wild(self, rows: np.ndarray) -> Self:
        """With these in place of the wild rows."""
        return self

    def spread_inclusion(self, num_variables: int) -> np.ndarray:
        """For each variable, the probability that the spread of the errors depends on it."""
        return np.zeros(num_variables)

    def relative_variance(self, points: Design) -> np.ndarray:
        """In proportion to the variance of the errors at each point."""
        return np.ones(points.num_rows)

    def noise(self, points: Design) -> np.ndarray:
        """An error for each draw, as draws x points or draws x 1."""
        raise ValueError("A predictive interval needs errors, and this model has no sigma.")

    def log_prob(self, y: Response, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        """The log likelihood of each row, given f as chains x draws x rows."""
        raise ValueError("observed needs a law for the errors, and this model has no sigma.")


class Likelihood(Protocol):
    """A pytree of a prior, with pure functions of a state. Given that state, the terms see a
    normal target, with a precision for each row. One with several predictors is `Joint`."""

    @classmethod
    def of(
        cls, design: Design, response: Response, weights: np.ndarray, settings: Any
    ) -> tuple[Self, np.ndarray, Units]:
        """The likelihood of these rows, whose weights average one; and y in the sampler's units."""

    def init(self, observed: Observed) -> Any: ...

    def random_shapes(self, observed: Observed) -> Shapes: ...

    def impute(
        self, turn: Turn, state: Any, observed: Observed, target: RowValues, residual: RowValues
    ) -> tuple[Any, RowValues, RowValues]:
        """Before the terms: draw latent values, and give the new state, target and residual."""

    def precision(self, state: Any, observed: Observed) -> Precision: ...

    def update(self, turn: Turn, state: Any, observed: Observed, residual: RowValues) -> Any:
        """After the terms: draw parameters."""

    def record(self, state: Any) -> Any:
        """What is stored of a state, beside the variance of its `precision`."""

    def simulate(self, rng: np.random.Generator, given: Given) -> np.ndarray:
        """A new y for each of some rows."""

    def gather(
        self,
        records: Any,
        last_states: list[Any],
        observed: Observed,
        sigma: np.ndarray,
        units: Units,
    ) -> tuple[Errors, Units]:
        """The draws of the errors, and the units in which to read the terms' draws.

        `sigma` is the root of the recorded variance, in the units of y.
        """


@runtime_checkable
class Joint(Protocol):
    """A likelihood with several predictors, each a sum of terms of its own."""

    @property
    def num_predictors(self) -> int: ...

    def given_others(self, index: Any, fits: Any) -> Likelihood:
        """That of one predictor, given predictors x rows of all their values."""
