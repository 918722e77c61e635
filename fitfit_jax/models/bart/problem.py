"""From an encoded table to the model that the Gibbs step reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitfit_jax.data.design import Design
from fitfit_jax.data.response import Response, check_weights
from fitfit_jax.likelihoods.outcomes import OUTCOMES, likelihood_for
from fitfit_jax.likelihoods.protocol import Joint, Observed, Units
from fitfit_jax.mcmc.gibbs import Model, State
from fitfit_jax.mcmc.joint import model_of
from fitfit_jax.models.bart.terms import terms_of
from fitfit_jax.runtime.bitsets import pack, padded_words, to_row_values
from fitfit_jax.runtime.devices import on_cpu
from fitfit_jax.terms.forest.soft.axes import Axes

_MAX_WEIGHT_RATIO = 1_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """A model in the sampler's units, and the way back to those of y."""

    model: Model
    units: Units
    axes: Axes | None = None  # of a soft forest

    @classmethod
    def of(
        cls, settings: Any, design: Design, response: Response, weights: np.ndarray | None = None
    ) -> "Problem":
        """Rows and variables are padded to a few sizes, so that similar tables share their code."""
        kind, weights = OUTCOMES[response.outcome], check_weights(weights, design.num_rows)
        design, response, weights = kind.as_observations(design, response, weights, strict=True)
        used = weights > 0
        _check_even(weights[used])
        typical_weight = weights[used].mean()
        weights = weights / typical_weight
        likelihood, y, units = likelihood_for(response.outcome, settings.likelihood).of(
            design, response, weights, settings
        )

        num_words = padded_words(design.num_rows)
        relative = to_row_values(weights, num_words) if np.ptp(weights[used]) else None
        observed: Any = to_row_values(y, num_words), pack(used, num_words), relative
        axes = Axes.learn(design, used) if settings.is_soft else None
        terms = terms_of(settings, design, kind.trends(response), used, units, axes)
        units = units._replace(sigma_unit=units.scale * float(typical_weight) ** 0.5)
        return cls(model_of(Observed(*observed), likelihood, terms), units, axes)

    @property
    def size(self) -> int:
        """The rows, with their padding."""
        return self.model.observed.y.size

    @property
    def num_variables(self) -> int:
        """With their padding."""
        forest: Any = self.model.terms[-1]
        return len(forest.prior.split_weights)

    @property
    def num_predictors(self) -> int:
        likelihood = self.model.likelihood
        return likelihood.num_predictors if isinstance(likelihood, Joint) else 1

    def initial_state(self, num_slots: int | None = None) -> State:
        """Single leaves. Slots cost little beside many rows, where trees also grow larger."""
        rows = self.size if on_cpu() else 0  # an accelerator pays for every slot
        return self.model.init(
            num_slots or (16 if rows <= 1 << 13 else 32 if rows <= 1 << 16 else 64)
        )


def _check_even(weights: np.ndarray) -> None:
    if (ratio := weights.max() / np.median(weights)) > _MAX_WEIGHT_RATIO:
        raise ValueError(
            f"The largest weight is {ratio:.2g} times the median, and BART's limit is "
            f"{_MAX_WEIGHT_RATIO:,}: the lighter rows would be lost to rounding. Cap the weights."
        )
