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
        self: Any, points: Any, level: float = 0.95, *, predictive: bool = False
    ) -> pd.DataFrame:
        """The mean of f and its equal-tailed interval at each point; `predictive` is for a new y.

        The column `approximate` is true where the draws do not come from the posterior itself.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        tails = [(1 - level) / 2, (1 + level) / 2]

        def summarise(block: Design) -> np.ndarray:
            draws = np.asarray(self.draws(block), dtype=np.float64)
            noise = self.errors.noise(block) if predictive else 0.0
            return np.vstack([draws.mean(axis=0), np.quantile(draws + noise, tails, axis=0)])

        table = pd.DataFrame(
            in_blocks(summarise, self.encoder.encode(points)).T,
            columns=["mean", "lower", "upper"],
            index=points.index if isinstance(points, pd.DataFrame) else None,
        )
        return table.assign(approximate=getattr(self, "is_approximate", False))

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
    ) -> Any:
        """The draws as ArviZ data, with f at `points`.

        `observed=(X, y)`, with the fit's `weights`, adds the log likelihood that `arviz.loo` needs.
        """
        return export_to_arviz(self, points, observed, weights)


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
