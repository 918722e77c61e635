"""What a selection says beyond its names: effects, importance, interactions and intervals."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitfit_jax.data.checks import check_share
from fitfit_jax.effects.curves import Method, effect_table
from fitfit_jax.effects.interactions import MAX_VARIABLES, Surface, interaction_table
from fitfit_jax.likelihoods.counts import CountErrors
from fitfit_jax.models.explanations import importance_table
from fitfit_jax.models.predictions import (
    as_interval,
    as_survival,
    check_survival,
    exposure_of,
    log_times,
)
from fitfit_jax.plots.effects import plot_effects, plot_ranges, plot_surface
from fitfit_jax.runtime.batching import in_pieces
from fitfit_jax.runtime.unsaved import lacks_code
from fitfit_jax.selection.projection import Projection
from fitfit_jax.selection.substitutes import losses_without

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWS_FOR_PAIRS = 100
_BLOCK_ROWS = 2048


class Explaining:
    """Methods of a `Selection`. They describe the selected subset's function, over the points of
    the search. A variable that stands in for its neighbours shows their joint effect."""

    def effects(
        self: Any,
        variables: Iterable[str] | str | None = None,
        *,
        method: Method = "accumulated",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """How the prediction changes with each variable: `variable`, `value`, `mean`, `lower` and
        `upper`, and `class` if there are three or more. Each curve averages zero over the points.

        Accumulated local effects move each point only a little, so they never ask about
        combinations that do not occur. `method="partial"` gives partial dependence.
        """
        return effect_table(self._projection.function(), variables, method, level)

    def importance(self: Any, *, level: float = 0.95) -> pd.DataFrame:
        """How much the loss rises when each selected variable is left out and the others are
        fitted again: `mean`, `lower` and `upper`, the largest first."""
        return importance_table(self._rises, self.selected, level)

    def interactions(
        self: Any, variables: Iterable[str] | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """How far each pair's joint effect departs from the sum of its two curves, as a root mean
        square: `first`, `second`, `mean`, `lower` and `upper`, the strongest first."""
        return interaction_table(self._projection.function(_DRAWS_FOR_PAIRS), variables, level)

    def interval(
        self: Any,
        points: Any,
        level: float = 0.95,
        *,
        predictive: bool = False,
        exposure: Any = None,
    ) -> pd.DataFrame:
        """`predict` with limits, from the selected columns alone: `mean`, `lower` and `upper`.

        `predictive` limits are for a new y, in a new cluster if there are clusters. They hold the
        noise, and what the subset leaves out.
        """
        tails = [(1 - check_share("level", level)) / 2, (1 + level) / 2]
        errors, projection = getattr(self.posterior, "errors", None), self._projection
        is_count = isinstance(errors, CountErrors)
        if predictive and not (is_count or (errors and errors.sigma is not None)):
            raise ValueError(
                "Predictive limits need a model of the noise, and there is none for classes or "
                "for a first stage with no sigma. Leave predictive out for limits of the mean."
            )
        if not self.has_draws:
            raise ValueError("An interval needs a first stage with draws, and this one has none.")
        design = self.surrogate.encoder.encode(points)
        factors = np.ones(len(design))
        if exposure is not None:
            factors = exposure_of(points, exposure, self.outcome, len(design))

        def summarise(rows: slice) -> np.ndarray:
            block, factor = design.take(rows), factors[rows] if is_count else 1
            mean = self.surrogate.predict(block) * factor
            if not predictive:
                ends = np.quantile(projection.versions(block)[1:], tails, axis=0) * factor
            elif isinstance(errors, CountErrors):
                rates = projection.outcomes(block, np.linspace(0.005, 0.995, 100))
                ends = errors.predictive(rates * factor, block, tails)
            else:
                ends = projection.outcomes(block, tails)
            return np.stack([mean, *ends], axis=-1)

        blocks = in_pieces(range(max(len(design), 1)), _BLOCK_ROWS)
        values = np.concatenate([summarise(slice(block.start, block.stop)) for block in blocks])
        return as_interval(values, points, self.classes)

    def survival(self: Any, points: Any, times: Any) -> pd.DataFrame:
        """Rows x `times`: the probability of lasting beyond each, from the selected columns."""
        check_survival(self.outcome)
        if getattr(self.posterior, "sigma", None) is None:
            raise ValueError("survival needs errors, which only one of our forests has.")
        design = self.surrogate.encoder.encode(points)
        return as_survival(self._projection.chances_above(design, log_times(times)), points, times)

    def effect_tables(self: Any) -> dict[str, pd.DataFrame]:
        """The tables of `effects`, `importance` and `interactions`, by those names. It leaves out
        any that needs outside code which a saved file did not keep."""
        if lacks_code(self.surrogate, self.path.plan.family, self.posterior):
            return {}
        tables = {"effects": self.effects()}
        if not lacks_code(self.path.loss):
            tables["importance"] = self.importance().reset_index()
        return tables | {"interactions": self.interactions(self.selected[:MAX_VARIABLES])}

    def plot_effects(
        self: Any, variables: Iterable[str] | str | None = None, axes: Any = None, **options: Any
    ) -> np.ndarray:
        """The curves of `effects`, with their bands, on axes of their own and on one scale."""
        label = f"change in the {self._projection.kind.quantity}"
        return plot_effects(self.effects(variables, **options), label, axes)

    def plot_importance(self: Any, ax: "Axes | None" = None) -> "Axes":
        """`importance`, with its intervals."""
        return plot_ranges(self.importance(), f"rise in {self.path.loss.label} without it", ax)

    def plot_interaction(self: Any, first: str, second: str, ax: "Axes | None" = None) -> "Axes":
        """What two variables add together, beyond their own curves, where there are points.

        Of three or more classes, it shows that for which it is largest.
        """
        surface = Surface.of(self._projection.function(1), first, second)
        estimates = np.where(surface.shares > 0, surface.values[0], np.nan)
        output = int(np.nansum(estimates**2 * surface.shares, axis=(1, 2)).argmax())
        table = pd.DataFrame(estimates[output], surface.first.labels(), surface.second.labels())
        label = f"change in the {self._projection.kind.additive_quantity}"
        if self.outcome == "categorical":
            label += f" of {self.classes[output]}"
        return plot_surface(table.rename_axis(index=first, columns=second), label, ax)

    @cached_property
    def _projection(self: Any) -> Projection:
        return Projection(self.posterior, self.path, self.position, self.has_draws, self.classes)

    @cached_property
    def _rises(self: Any) -> np.ndarray:
        own = self.distances.values[:, [self.position]]
        return losses_without(self.posterior, self.path, self.selected) - own
