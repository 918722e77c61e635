"""What every posterior with draws offers: intervals, the sigma trace and an ArviZ export."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.design import Design
from fitfit_jax.likelihoods.outcomes import OUTCOMES
from fitfit_jax.likelihoods.protocol import Errors
from fitfit_jax.models.export import export_to_arviz
from fitfit_jax.plots.trace import plot_sigma_trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_ROWS = 2048


class Summaries:
    """Methods for a Posterior with an `encoder`, `errors` and their `sigma`."""

    def interval(
        self: Any,
        points: Any,
        level: float = 0.95,
        *,
        predictive: bool = False,
        clusters: Any = None,
    ) -> pd.DataFrame:
        """The mean of f and its equal-tailed interval at each point; `predictive` is for a new y.

        `clusters` labels the points, if the model has clusters and they are no column of the table.
        The column `approximate` is true where the draws do not come from the posterior itself.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        tails = [(1 - level) / 2, (1 + level) / 2]

        def summarise(block: Design) -> np.ndarray:
            noise = self.errors.noise(block) if predictive else 0.0
            draws, wider = self.interval_draws(block, predictive)
            return np.vstack([draws.mean(axis=0), np.quantile(wider + noise, tails, axis=0)])

        table = pd.DataFrame(
            in_blocks(summarise, self.encode(points, clusters)).T,
            columns=["mean", "lower", "upper"],
            index=points.index if isinstance(points, pd.DataFrame) else None,
        )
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
    ) -> Any:
        """The draws as ArviZ data, with f at `points`.

        `observed=(X, y)`, with the fit's `weights` and any labels of `clusters`, adds the log
        likelihood that `arviz.loo` needs.
        """
        return export_to_arviz(self, points, observed, weights, clusters)


class SigmaSummaries(Summaries):
    """The same, for one whose `outcome` and `sigma` say all that is known of its errors."""

    @property
    def errors(self: Any) -> Errors:
        return OUTCOMES[self.outcome].errors(self.sigma)


def in_blocks(function: Callable[[Design], np.ndarray], points: Design) -> np.ndarray:
    """Join `function` of each block of rows along the last axis, so that memory stays bounded."""
    starts = range(0, max(points.num_rows, 1), _BLOCK_ROWS)
    blocks = [function(points.take(slice(start, start + _BLOCK_ROWS))) for start in starts]
    return np.concatenate(blocks, axis=-1)
