"""What every posterior with draws offers: intervals, the sigma trace and an ArviZ export."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.protocol import Errors
from fitfit_jax.models.explanations import Explanations
from fitfit_jax.models.export import export_to_arviz
from fitfit_jax.models.predictions import as_interval, exposure_of
from fitfit_jax.plots.trace import plot_sigma_trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_VALUES = 4096


class Summaries(Explanations):
    """Methods for a Posterior with an `encoder`, `errors` and their `sigma`."""

    def interval(
        self: Any,
        points: Any,
        level: float = 0.95,
        *,
        predictive: bool = False,
        clusters: Any = None,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """The mean of f and its equal-tailed interval at each point; `predictive` is for a new y.

        `clusters` labels the points, if the model has clusters and they are no column of the table.
        The column `approximate` is true where the draws do not come from the posterior itself.
        Three or more classes get a row each, named in the column `class`.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        tails = [(1 - level) / 2, (1 + level) / 2]

        design = self.encode(points, clusters)
        factors = np.ones(len(design))
        if exposure is not None:
            factors = exposure_of(points, exposure, self.outcome, len(design))
        values = np.concatenate(
            [
                self._mean_and_ends(design.take(rows), tails, predictive, factors[rows])
                for rows in self._blocks(design)
            ]
        )
        table = as_interval(values, points, getattr(self, "classes", None))
        return table.assign(approximate=getattr(self, "is_approximate", False))

    def encode(self: Any, points: Any, clusters: Any = None) -> Design:
        """The points as `draws_at` reads them."""
        if clusters is not None:
            raise ValueError("This model was fitted without clusters: leave clusters out.")
        return self.encoder.encode(points)

    def draws_at(self: Any, design: Design) -> np.ndarray:
        return np.asarray(self.draws(design), dtype=np.float64)

    def interval_draws(self, design: Design, predictive: bool) -> tuple[np.ndarray, np.ndarray]:
        """Draws of f, and those whose quantiles are its limits."""
        draws = self.draws_at(design)
        return draws, draws

    def plot_sigma(self: Any, ax: "Axes | None" = None) -> "Axes":
        """Each chain's draws of sigma, warm-up included, beside the least-squares estimate."""
        if self.sigma is None:
            raise ValueError("This model has no sigma to plot.")
        return plot_sigma_trace(
            self.sigma,
            getattr(self, "warmup_sigma", None),
            getattr(self, "least_squares_sigma", None),
            ax=ax,
        )

    def to_arviz(
        self: Any,
        points: Any = None,
        *,
        observed: tuple[Any, Any] | None = None,
        weights: Any = None,
        clusters: Any = None,
        exposure: Any = None,
    ) -> Any:
        """The draws as ArviZ data, with f at `points`.

        `observed=(X, y)`, with the fit's `weights`, `exposure` and any labels of `clusters`, adds
        the log likelihood that `arviz.loo` needs.
        """
        return export_to_arviz(self, points, observed, weights, clusters, exposure)

    def _mean_and_ends(
        self: Any, points: Design, tails: list[float], predictive: bool, exposure: np.ndarray
    ) -> np.ndarray:
        draws, wider = self.interval_draws(points, predictive)
        if (exposure != 1).any():
            draws, wider = draws * exposure, wider * exposure
        if predictive:
            ends = self.errors.predictive(wider, points, tails)
        else:
            ends = np.quantile(wider, tails, axis=0)
        return np.stack([self.errors.summary(draws), *ends], axis=-1)

    def _blocks(self: Any, points: Design) -> list[slice]:
        """Of so few rows that memory stays bounded."""
        size = _BLOCK_VALUES // max(len(getattr(self, "classes", None) or ()), 2)
        return [slice(start, start + size) for start in range(0, max(len(points), 1), size)]

    def _in_blocks(self, function: Callable[[Design], np.ndarray], points: Design) -> np.ndarray:
        return np.concatenate([function(points.take(rows)) for rows in self._blocks(points)])


class SigmaSummaries(Summaries):
    """The same, for one whose `outcome` and `sigma` say all that is known of its errors."""

    @property
    def errors(self: Any) -> Errors:
        return OUTCOMES[self.outcome].errors(self.sigma)
