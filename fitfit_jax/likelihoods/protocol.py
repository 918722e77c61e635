"""What the Gibbs step asks of a likelihood, and what a posterior asks of its draws."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from fitfit_jax.data.design import Design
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


@dataclass(frozen=True, eq=False)
class Errors:
    """Posterior draws of how y varies about f. Here nothing is known of that.

    Arrays are chains x draws.
    """

    sigma: np.ndarray | None = None

    @property
    def link(self) -> Link | None:
        """What maps the predictor to the mean of y, if they differ."""
        return None

    def chain(self, index: int) -> Self:
        return self if self.sigma is None else replace(self, sigma=self.sigma[[index]])

    def tilted(self, tilt: float) -> Self:
        """For a population with the `tilt` of a `Response`."""
        return self

    def mean(self, predictor: np.ndarray, variance: Any) -> np.ndarray:
        """The mean of y, where the predictor has a further normal part of this variance."""
        return predictor

    def wild(self) -> np.ndarray:
        """The positions of the training rows that are more probably wild than not."""
        return np.zeros(0, int)

    def spread_inclusion(self, num_variables: int) -> np.ndarray:
        """For each variable, the probability that the spread of the errors depends on it."""
        return np.zeros(num_variables)

    def relative_variance(self, points: Design) -> np.ndarray:
        """In proportion to the variance of the errors at each point."""
        return np.ones(points.num_rows)

    def noise(self, points: Design) -> np.ndarray:
        """An error for each draw, as draws x points or draws x 1."""
        raise ValueError("A predictive interval needs errors, and this model has no sigma.")

    def log_prob(self, y: np.ndarray, f: np.ndarray, points: Design, weights: np.ndarray) -> Any:
        """The log likelihood of each row, given f as chains x draws x rows."""
        raise ValueError("observed needs a law for the errors, and this model has no sigma.")


class Likelihood(Protocol):
    """A pytree of a prior, with pure functions of a state. Given that state, the terms see a
    normal target, with a precision for each row."""

    @classmethod
    def of(
        cls, design: Design, y: np.ndarray, weights: np.ndarray, settings: Any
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

    def observe(self, latent: np.ndarray) -> np.ndarray:
        """y, given the predictor plus an error."""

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
